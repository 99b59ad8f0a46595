// Nothing native calls these functions, so only --whole-archive keeps them in the library.
#include <memory>
#include <vector>

#include "vectors.h"
#include "workload_Vectors.h"

namespace {

std::vector<int> copy_of(JNIEnv *env, jintArray array) {
  std::vector<int> values(env->GetArrayLength(array));
  env->GetIntArrayRegion(array, 0, static_cast<jsize>(values.size()), values.data());
  return values;
}

cudaError_t sum_of_squares_on_gpu(const std::vector<int> &values, long long *result) {
  int count = static_cast<int>(values.size());
  size_t input_size = values.size() * sizeof(int);
  void *memory = nullptr;
  if (cudaError_t error = cudaMalloc(&memory, (count + 1) * sizeof(long long) + input_size))
    return error;
  std::unique_ptr<void, cudaError_t (*)(void *)> owner(memory, cudaFree);
  long long *sum = static_cast<long long *>(memory), *squares = sum + 1;
  int *input = reinterpret_cast<int *>(squares + count);

  if (cudaError_t error = cudaMemcpy(input, values.data(), input_size, cudaMemcpyHostToDevice))
    return error;
  if (cudaError_t error = square_on_gpu(input, squares, count)) return error;
  if (cudaError_t error = sum_on_gpu(squares, count, sum)) return error;
  return cudaMemcpy(result, sum, sizeof *sum, cudaMemcpyDeviceToHost);
}

}  // namespace

JNIEXPORT jstring JNICALL Java_workload_Vectors_gpuStatus(JNIEnv *env, jclass) {
  int count = 0;
  return env->NewStringUTF(cudaGetErrorName(cudaGetDeviceCount(&count)));
}

JNIEXPORT jlong JNICALL Java_workload_Vectors_sumOfSquaresOnHost(JNIEnv *env, jclass,
                                                                 jintArray array) {
  std::vector<int> values = copy_of(env, array);
  std::vector<long long> squares(values.size());
  square_on_host(values.data(), squares.data(), static_cast<int>(values.size()));
  return sum_on_host(squares.data(), static_cast<int>(squares.size()));
}

JNIEXPORT jlong JNICALL Java_workload_Vectors_sumOfSquaresOnGpu(JNIEnv *env, jclass,
                                                                jintArray array) {
  long long sum = 0;
  if (cudaError_t error = sum_of_squares_on_gpu(copy_of(env, array), &sum))
    env->ThrowNew(env->FindClass("java/lang/IllegalStateException"), cudaGetErrorName(error));
  return sum;
}
