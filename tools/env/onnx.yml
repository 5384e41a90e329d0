# What reads ONNX files. It is shared libraries only, so it goes into a helper program.
channels: [conda-forge, nodefaults]
dependencies:
  - libonnx=1.22
