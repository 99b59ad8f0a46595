#include "batch.h"

#include <stdio.h>

#include "backoff.h"
#include "failure.h"
#include "peer.h"

/* Both ranks count batches, which gives each batch and direction a pattern of its own. */
static uint64_t batches;

static uint64_t seed_of(int sender)
{
    return 2 * batches + (uint64_t)sender;
}

/* A stream is answered by a single byte. */
static size_t bytes_from(int sender, struct batch batch)
{
    return sender == 1 && batch.traffic == STREAM ? 1 : (size_t)batch.size * batch.count;
}

static void prepare(const struct bench *bench, struct batch batch)
{
    const struct memory *memory = bench->memory;
    int rank = bench->self.rank;
    size_t outgoing = bytes_from(rank, batch);
    bool damaged = batch.fault != FAULT_NONE && rank == (batch.fault == FAULT_PONG);

    watchdog_feed("moving a batch");
    batches++;
    if (!(damaged && batch.fault == FAULT_STALE))
        memory->fill(bench->self.outbox, outgoing, seed_of(rank), 0);
    if (damaged && batch.fault != FAULT_STALE)
        memory->flip_bit(bench->self.outbox + outgoing - 1);
    /* With every bit wrong beforehand, a byte that never arrives cannot pass by luck. */
    memory->fill(bench->self.inbox, bytes_from(!rank, batch), seed_of(!rank), UINT64_MAX);
}

static void move(const struct bench *bench, struct batch batch)
{
    const struct layer *layer = bench->layer;
    bool leading = bench->self.rank == 0;
    void (*there)(size_t, size_t, size_t) = leading ? layer->send : layer->receive;
    void (*back)(size_t, size_t, size_t) = leading ? layer->receive : layer->send;

    if (batch.traffic == STREAM) {
        there(0, batch.size, batch.count);
        back(0, 1, 1);
        return;
    }
    for (size_t index = 0; index < batch.count; index++) {
        there(index * batch.size, batch.size, 1);
        back(index * batch.size, batch.size, 1);
    }
}

static uint64_t first_mismatch(const struct bench *bench, struct batch batch)
{
    int sender = !bench->self.rank;
    return bench->memory->first_mismatch(bench->self.inbox, bytes_from(sender, batch),
                                         seed_of(sender));
}

struct outcome lead_batch(const struct bench *bench, struct batch batch)
{
    size_t answers = batch.traffic == STREAM ? 1 : batch.count;
    struct outcome outcome = {.verified = batch.count + answers};
    char token;
    peer_tell(&batch, sizeof batch);
    prepare(bench, batch);
    peer_hear(&token, 1);

    double start = now();
    move(bench, batch);
    outcome.seconds = now() - start;

    peer_tell(&token, 1);
    uint64_t first[2] = {first_mismatch(bench, batch)};
    peer_hear(&first[1], sizeof first[1]);
    for (int receiver = 0; receiver < 2; receiver++)
        if (first[receiver] != bytes_from(!receiver, batch))
            snprintf(outcome.mismatch, sizeof outcome.mismatch,
                     "rank %d received a wrong byte at offset %zu of message %zu of a %s", receiver,
                     (size_t)first[receiver] % batch.size, (size_t)first[receiver] / batch.size,
                     batch.traffic == STREAM ? "window" : "batch of round trips");
    return outcome;
}

void lead_end(bool passed)
{
    struct batch end = {.traffic = passed ? END_PASSED : END_FAILED};
    peer_tell(&end, sizeof end);
}

bool follow_batches(const struct bench *bench)
{
    for (;;) {
        struct batch batch;
        peer_hear(&batch, sizeof batch);
        if (batch.traffic >= END_PASSED)
            return batch.traffic == END_PASSED;
        size_t bytes = bytes_from(0, batch);
        if (bytes == 0 || bytes > bench->self.capacity || batch.count > MAX_WINDOW)
            fail("the other rank asked for a batch that does not fit");

        char token = 0;
        prepare(bench, batch);
        peer_tell(&token, 1);
        move(bench, batch);
        /* On a shared core, verifying before rank 0 has stopped the clock would be timed. */
        peer_hear(&token, 1);
        uint64_t first = first_mismatch(bench, batch);
        peer_tell(&first, sizeof first);
    }
}
