# Packs the wheel and tries it. Whoever asks for this adds a version of Python.
channels: [conda-forge, nodefaults]
dependencies:
  - wheel
