/* One batch of messages: fill, move while the clock runs, verify. Rank 0 leads, rank 1 follows. */
#ifndef BATCH_H
#define BATCH_H

#include <stdbool.h>

#include "layer.h"
#include "options.h"

struct bench {
    const struct layer *layer;
    const struct memory *memory;
    struct endpoint self;
};

enum traffic { ROUND_TRIPS, STREAM, END_PASSED, END_FAILED };

/* Sent as it is, hence the fixed widths. */
struct batch {
    uint32_t traffic; /* enum traffic */
    uint32_t fault;   /* enum fault */
    uint32_t size, count;
};

struct outcome {
    double seconds;
    size_t verified;    /* messages, in both directions */
    char mismatch[128]; /* empty if every byte was right */
};

struct outcome lead_batch(const struct bench *bench, struct batch batch);
void lead_end(bool passed);

/* Takes part in batches until the end, and returns whether the run passed. */
bool follow_batches(const struct bench *bench);

#endif
