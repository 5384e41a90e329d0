# What the OpenCL worker is built with. Clang makes SPIR-V of our kernels.
channels: [conda-forge, nodefaults]
dependencies:
  - clang=22.1
  - clblast=1.5
  - ocl-icd=2.3
  - opencl-headers
