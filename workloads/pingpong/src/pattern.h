/* The payload, as 64-bit words in the machine's byte order. Host code and kernels share it. */
#ifndef PATTERN_H
#define PATTERN_H

#include <stdint.h>

#ifdef __CUDACC__
#define PATTERN_FUNCTION static inline __host__ __device__
#else
#define PATTERN_FUNCTION static inline
#endif

/* One-to-one, so with seeds below 2^32 and boxes below 32 GiB no word occurs twice in a run. */
PATTERN_FUNCTION uint64_t pattern_word(uint64_t seed, uint64_t index)
{
    uint64_t word = (seed << 32 | index) * UINT64_C(0x9e3779b97f4a7c15);
    return word ^ word >> 32;
}

#endif
