/* Launches on the default stream; each returns the launch's status without waiting. */
#ifndef CUDA_KERNELS_H
#define CUDA_KERNELS_H

#include <cuda_runtime_api.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

cudaError_t launch_fill(char *data, size_t bytes, uint64_t seed, uint64_t mask);
/* Lowers *first to the offset of the first byte that is not the pattern's. */
cudaError_t launch_verify(const char *data, size_t bytes, uint64_t seed, unsigned long long *first);

#ifdef __cplusplus
}
#endif

#endif
