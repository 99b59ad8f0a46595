#include <cmath>
#include <cstdio>

static __host__ __device__ float saxpy(float a, float x, float y) { return a * x + y; }

static __device__ float answer;

static __global__ void kernel(float a, float x, float y) { answer = saxpy(a, x, y); }

extern "C" float saxpy_on_host(float a, float x, float y) { return saxpy(a, x, y); }

extern "C" float saxpy_on_device(float a, float x, float y) {
  float result = NAN;
  kernel<<<1, 1>>>(a, x, y);
  cudaError_t error = cudaGetLastError();
  if (!error) error = cudaMemcpyFromSymbol(&result, answer, sizeof result);
  if (error) fprintf(stderr, "error: %s\n", cudaGetErrorString(error));
  return result;
}
