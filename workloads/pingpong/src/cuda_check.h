#ifndef CUDA_CHECK_H
#define CUDA_CHECK_H

#include <cuda_runtime_api.h>

#include "layer.h"

/* Ends the run with CUDA's own words. */
static inline void cuda_check(const struct endpoint *self, cudaError_t error, const char *doing)
{
    if (error != cudaSuccess)
        self->fail("%s on GPU %d: %s (CUDA error %d, %s)", doing, self->gpu,
                   cudaGetErrorString(error), (int)error, cudaGetErrorName(error));
}

#endif
