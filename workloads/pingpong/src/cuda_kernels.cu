#include "cuda_kernels.h"
#include "pattern.h"

constexpr unsigned THREADS = 256;

// One thread for each byte. GPUs are little-endian.
static inline __device__ char pattern_byte(uint64_t seed, uint64_t mask, size_t offset)
{
    return static_cast<char>((pattern_word(seed, offset / 8) ^ mask) >> (offset % 8 * 8));
}

__global__ void pingpong_fill(char *data, size_t bytes, uint64_t seed, uint64_t mask)
{
    size_t offset = size_t{blockIdx.x} * THREADS + threadIdx.x;
    if (offset < bytes)
        data[offset] = pattern_byte(seed, mask, offset);
}

__global__ void pingpong_verify(const char *data, size_t bytes, uint64_t seed,
                                unsigned long long *first)
{
    size_t offset = size_t{blockIdx.x} * THREADS + threadIdx.x;
    if (offset < bytes && data[offset] != pattern_byte(seed, 0, offset))
        atomicMin(first, static_cast<unsigned long long>(offset));
}

static unsigned blocks(size_t bytes)
{
    return static_cast<unsigned>((bytes + THREADS - 1) / THREADS);
}

cudaError_t launch_fill(char *data, size_t bytes, uint64_t seed, uint64_t mask)
{
    pingpong_fill<<<blocks(bytes), THREADS>>>(data, bytes, seed, mask);
    return cudaGetLastError();
}

cudaError_t launch_verify(const char *data, size_t bytes, uint64_t seed, unsigned long long *first)
{
    pingpong_verify<<<blocks(bytes), THREADS>>>(data, bytes, seed, first);
    return cudaGetLastError();
}
