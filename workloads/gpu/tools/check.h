#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "error: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}
