#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "batch.h"
#include "failure.h"
#include "layers.h"
#include "measure.h"
#include "options.h"
#include "peer.h"
#include "report.h"
#include "system.h"

/* Room for several of the largest default messages, yet quick to fill and verify. */
#define LEAST_CAPACITY ((size_t)16 << 20)
#define PROTOCOL UINT64_C(0x70696e67706f0001) /* also differs between byte orders */

static struct options options;
static struct bench bench;

/* Ranks that were started apart may have been given different options. */
static void agree(void)
{
    struct {
        uint64_t protocol, max_size;
        char layer[16];
    } mine = {PROTOCOL, options.max_size, ""}, theirs;
    snprintf(mine.layer, sizeof mine.layer, "%s", options.layer);
    peer_tell(&mine, sizeof mine);
    peer_hear(&theirs, sizeof theirs);
    if (theirs.protocol != PROTOCOL)
        fail("the other end is not this version of pingpong on this kind of machine");
    if (memcmp(mine.layer, theirs.layer, sizeof mine.layer) != 0)
        fail("this rank runs layer %s, the other %.16s", mine.layer, theirs.layer);
    size_t largest = bench.self.rank == 0 ? mine.max_size : theirs.max_size;
    bench.self.capacity = largest > LEAST_CAPACITY ? largest : LEAST_CAPACITY;
}

static void open_memory(void)
{
    bench.memory = find_memory(bench.layer, options.memory);
    if (bench.memory->open)
        bench.memory->open(&bench.self);
    bench.self.outbox = bench.memory->allocate(bench.self.capacity);
    bench.self.inbox = bench.memory->allocate(bench.self.capacity);
}

/* Open MPI 5.0 leaves smcuda out of a process that has no CUDA context at MPI_Init. */
static void attach_to_gpu(void)
{
    bool on_gpu = options.memory && strcmp(options.memory, "cuda") == 0;
    if (HAVE_CUDA && on_gpu && strcmp(options.layer, "mpi") == 0)
        find_layer("cuda")->memory->attach(this_system.gpus[peer_expected_rank(&options) != 0]);
}

static void set_up(void)
{
    watchdog_start((unsigned)options.timeout, "meeting the other rank");
    bench.layer = find_layer(options.layer);
    attach_to_gpu();
    int rank = peer_meet(&options);
    if (rank != 0)
        report_disown();
    watchdog_feed("setting up the buffers");
    bench.self = (struct endpoint){
        .rank = rank,
        .gpu = this_system.gpus[rank],
        .hca = this_system.hcas[rank],
        .gid_index = options.gid_index,
        .tell = peer_tell,
        .hear = peer_hear,
        .fail = peer_fail,
    };
    agree();
    peer_in_turn(open_memory);
    watchdog_feed("opening the layer");
    bench.layer->open(&bench.self);
    peer_poll_with(bench.layer->progress);
}

static bool measure_all(void)
{
    bool passed = true;
    report_heading(bench.memory->name);
    for (size_t size = options.min_size; size <= options.max_size; size *= 2) {
        struct result result = measure(&bench, &options, size);
        report_result(&result);
        passed &= !result.mismatch[0];
    }
    lead_end(passed);
    return passed;
}

static void tear_down(void)
{
    watchdog_feed("closing the layer");
    if (bench.layer->close)
        bench.layer->close();
    peer_poll_with(NULL);
    /* An inbox must outlive the other rank's mapping of it. */
    peer_barrier();
    bench.memory->release(bench.self.outbox);
    bench.memory->release(bench.self.inbox);
    watchdog_feed("parting from the other rank");
    peer_part();
}

int main(int argc, char **argv)
{
    options = parse_options(argc, argv);
    if (!options.error[0] && (options.help || options.list_layers)) {
        if (options.help)
            fputs(usage, stdout);
        else
            list_layers();
        return 0;
    }

    signal(SIGPIPE, SIG_IGN);
    if (peer_expected_rank(&options) == 0)
        report_start(&options);
    else
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (options.error[0]) {
        fprintf(stderr, "pingpong: %s (see --help)\n", options.error);
        report_abort(options.error);
        return 2;
    }

    set_up();
    bool passed = bench.self.rank == 0 ? measure_all() : follow_batches(&bench);
    tear_down();
    report_finish();
    /* A launcher kills rank 0, perhaps before it has reported, as soon as rank 1 exits non-zero. */
    bool speaks_for_run = bench.self.rank == 0 || options.connect;
    return speaks_for_run && !passed;
}
