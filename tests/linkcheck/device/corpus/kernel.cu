// Compiled once with -DNAME=first and once with -DNAME=second, to make two objects of a binary.
#define JOINED(a, b) a##b
#define JOIN(a, b) JOINED(a, b)

__global__ void JOIN(NAME, _kernel)(int *answer) { *answer = 42; }

#ifdef SHARED_KERNELS
template <typename T> __global__ void generic(T *answer) { *answer = 1; }
template __global__ void generic<int>(int *);
extern "C" __global__ void plain(int *answer) { *answer = 2; }
int no_kernel(int value) { return value; }
#endif

// The CUDA error, or -1 for a wrong answer.
extern "C" int NAME() {
  int *on_device, answer = 0;
  if (cudaError_t error = cudaMalloc(&on_device, sizeof answer)) return error;
  JOIN(NAME, _kernel)<<<1, 1>>>(on_device);
  if (cudaError_t error = cudaGetLastError()) return error;
  if (cudaError_t error = cudaMemcpy(&answer, on_device, sizeof answer, cudaMemcpyDeviceToHost))
    return error;
  return answer == 42 ? 0 : -1;
}
