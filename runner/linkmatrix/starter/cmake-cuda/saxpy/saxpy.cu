#include <cstdio>
#include <cstring>

__host__ __device__ float saxpy(float a, float x, float y) { return a * x + y; }

__managed__ float on_device;

__global__ void kernel(float a, float x, float y) { on_device = saxpy(a, x, y); }

int main(int argc, char **argv) {
  float result = saxpy(2, 3, 4);
  if (argc > 1 && !strcmp(argv[1], "device")) {
    kernel<<<1, 1>>>(2, 3, 4);
    cudaError_t error = cudaGetLastError();
    if (!error) error = cudaDeviceSynchronize();
    if (error) return printf("error: %s\n", cudaGetErrorString(error)), 1;
    result = on_device;
  }
  if (result != 10) return printf("error: expected 10, not %g\n", result), 1;
  return 0;
}
