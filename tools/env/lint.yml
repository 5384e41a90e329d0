# The checkers that CI runs.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-format=20.1
  - clang-tools=20.1
  - shellcheck
  - ruff
  - mypy
  - check-jsonschema
