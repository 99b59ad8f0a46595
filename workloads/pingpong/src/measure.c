#include "measure.h"

#include <stdlib.h>
#include <string.h>

#include "backoff.h"
#include "failure.h"

struct samples {
    double *values;
    size_t count, room;
};

static void add_sample(struct samples *samples, double value)
{
    if (samples->count == samples->room) {
        samples->room = samples->room ? 2 * samples->room : 256;
        samples->values = reallocarray(samples->values, samples->room, sizeof value);
        if (!samples->values)
            fail("out of memory for timings");
    }
    samples->values[samples->count++] = value;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double take_median(struct samples samples)
{
    qsort(samples.values, samples.count, sizeof *samples.values, ascending);
    size_t low = (samples.count - 1) / 2, high = samples.count / 2;
    double median = (samples.values[low] + samples.values[high]) / 2;
    free(samples.values);
    return median;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static double run_batch(const struct bench *bench, struct batch batch, struct result *result)
{
    struct outcome outcome = lead_batch(bench, batch);
    result->verified += outcome.verified;
    if (!result->mismatch[0])
        strcpy(result->mismatch, outcome.mismatch);
    return outcome.seconds / batch.count;
}

/* The median, over batches, of the time for one round trip or one streamed message. */
static double seconds_each(const struct bench *bench, const struct options *options,
                           enum traffic traffic, struct result *result)
{
    double budget = (double)options->milliseconds / 1e3 / 2, deadline = now() + budget;
    size_t window = smaller(options->window, bench->self.capacity / result->size);
    struct batch batch = {.traffic = traffic, .size = (uint32_t)result->size, .count = 1};

    /* The warm-up lets the transport connect, and tells how many messages the time allows. */
    double each = run_batch(bench, batch, result);

    enum traffic damaged = options->fault == FAULT_STREAM ? STREAM : ROUND_TRIPS;
    if (result->size == options->corrupt_size && traffic == damaged)
        batch.fault = options->fault;
    struct samples samples = {0};
    size_t done = 0;
    do {
        size_t count = window;
        if (traffic == ROUND_TRIPS && options->iterations)
            count = smaller(window, options->iterations - done);
        else if (traffic == ROUND_TRIPS && each * (double)window > budget / 4)
            count = (size_t)(budget / 4 / each) + 1;
        batch.count = (uint32_t)count;
        each = run_batch(bench, batch, result);
        add_sample(&samples, each);
        done += traffic == STREAM ? 1 : count;
    } while (!result->mismatch[0] &&
             (options->iterations ? done < options->iterations : now() < deadline));
    return take_median(samples);
}

struct result measure(const struct bench *bench, const struct options *options, size_t size)
{
    struct result result = {.size = size};
    double start = now();
    result.latency_us = seconds_each(bench, options, ROUND_TRIPS, &result) / 2 * 1e6;
    result.bandwidth_mb_s = (double)size / seconds_each(bench, options, STREAM, &result) / 1e6;
    result.seconds = now() - start;
    return result;
}
