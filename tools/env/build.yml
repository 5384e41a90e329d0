# What trainsoak is built and tested with. GCC 13 is the newest host compiler that CUDA 12.4 accepts.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx_linux-64=13.4
  - sysroot_linux-64=2.28
  - cmake>=3.25,<5
  - ninja
  - ccache
  - patchelf
  - onednn=3.13.4=omp*
  - benchmark=1.9
  - gtest=1.17
  - nlohmann_json=3.12
  - simdjson=4
  - cli11=2.6
  - fmt=12.1
  - libboost-headers=1.89
  - xxhash=0.8
  - zlib=1.3
