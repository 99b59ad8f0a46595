/* Latency and bandwidth at one size, from as many batches as the options allow. */
#ifndef MEASURE_H
#define MEASURE_H

#include "batch.h"
#include "options.h"

struct result {
    size_t size;
    double latency_us, bandwidth_mb_s;
    double seconds;     /* spent on this size in all */
    size_t verified;    /* messages */
    char mismatch[128]; /* if not empty, the figures mean nothing */
};

struct result measure(const struct bench *bench, const struct options *options, size_t size);

#endif
