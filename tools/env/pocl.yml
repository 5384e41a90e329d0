# An OpenCL driver that runs on the CPU, for the tests.
channels: [conda-forge, nodefaults]
dependencies:
  - pocl-cpu=7.1
