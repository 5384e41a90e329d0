#pragma once

// For both languages. There may be more numbers than kernels.
#define TRAINSOAK_TEN_KERNELS(X, tens) \
  X(tens##0) X(tens##1) X(tens##2) X(tens##3) X(tens##4) X(tens##5) X(tens##6) X(tens##7) X(tens##8) X(tens##9)
#define TRAINSOAK_EACH_KERNEL(X) \
  TRAINSOAK_TEN_KERNELS(X, ) TRAINSOAK_TEN_KERNELS(X, 1) TRAINSOAK_TEN_KERNELS(X, 2) TRAINSOAK_TEN_KERNELS(X, 3)
