// Built so that every function is kept. They stand in for libfmt, which users of libtrainsoak must not need.
#define FMT_HEADER_ONLY
#include <fmt/format.h>
