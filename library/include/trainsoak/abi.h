/* What libtrainsoak exports. It is plain C, so that any compiler and standard library can use the one build. Programs
 * use the C++ headers beside this one. */
#pragma once

/* NOLINTBEGIN(readability-identifier-naming): C has no namespaces */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct trainsoak_soak {
  const char* name;
  int64_t steps; /* 0 to run for `seconds` */
  double seconds;
  void* context;
  /* Gives 0 to stop the soak. */
  int (*step)(void* context);
  void (*take_check)(void* context, const char* name, const char* verdict, const char* summary, double bytes_per_step);
  void (*take_result)(void* context, const char* verdict, const char* json);
};

struct trainsoak_heap {
  int64_t allocations;
  int64_t allocated_bytes;
  int64_t live_bytes;
  int64_t peak_bytes;
};

#pragma GCC visibility push(default)
void trainsoak_run_soak(const struct trainsoak_soak* soak);
/* Counts all threads' blocks from 0. Gives 0 if another allocator hides them. One count runs at a time. */
int trainsoak_start_counting(void);
struct trainsoak_heap trainsoak_stop_counting(void);
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
/* NOLINTEND(readability-identifier-naming) */
