#pragma once

#include <cuda_runtime.h>

constexpr int block_size = 256;

// libsquares.a
void square_on_host(const int *values, long long *squares, int count);
cudaError_t square_on_gpu(const int *values, long long *squares, int count);

// libsums.a
long long sum_on_host(const long long *values, int count);
cudaError_t sum_on_gpu(const long long *values, int count, long long *sum);
