#include "vectors.h"

static __host__ __device__ long long square(int value) {
  return static_cast<long long>(value) * value;
}

static __global__ void square_each(const int *values, long long *squares, int count) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) squares[index] = square(values[index]);
}

void square_on_host(const int *values, long long *squares, int count) {
  for (int index = 0; index < count; ++index) squares[index] = square(values[index]);
}

cudaError_t square_on_gpu(const int *values, long long *squares, int count) {
  square_each<<<count / block_size + 1, block_size>>>(values, squares, count);
  return cudaGetLastError();
}
