#include "vectors.h"

static __global__ void add_each(const long long *values, int count, unsigned long long *sum) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) atomicAdd(sum, static_cast<unsigned long long>(values[index]));
}

long long sum_on_host(const long long *values, int count) {
  long long sum = 0;
  for (int index = 0; index < count; ++index) sum += values[index];
  return sum;
}

cudaError_t sum_on_gpu(const long long *values, int count, long long *sum) {
  if (cudaError_t error = cudaMemset(sum, 0, sizeof *sum)) return error;
  add_each<<<count / block_size + 1, block_size>>>(values, count,
                                                   reinterpret_cast<unsigned long long *>(sum));
  return cudaGetLastError();
}
