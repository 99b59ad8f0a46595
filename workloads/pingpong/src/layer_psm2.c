/* Tagged messages through PSM2's matched queue, over the devices that PSM2_DEVICES allows. */
#include <psm2.h>
#include <psm2_mq.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "backoff.h"
#include "failure.h"
#include "layer.h"
#include "peer.h"

enum { TAG = 1, NO_TIMEOUT = 0 /* the watchdog keeps the time */ };

static const struct endpoint *self;
static psm2_uuid_t job;
static psm2_ep_t own;
static psm2_epid_t own_id;
static psm2_epaddr_t other;
static psm2_mq_t queue;
static psm2_mq_req_t requests[MAX_WINDOW];
static char explanation[PSM2_ERRSTRING_MAXLEN];
static atomic_bool closed;

/* PSM2's own handler would abort, and the error code alone says little. */
static psm2_error_t keep_explanation(psm2_ep_t where, const psm2_error_t error, const char *text,
                                     psm2_error_token_t token)
{
    (void)where, (void)token;
    snprintf(explanation, sizeof explanation, ": %s", text);
    return error;
}

static void check(psm2_error_t error, const char *call)
{
    if (error != PSM2_OK)
        peer_fail("%s: %s%s", call, psm2_error_get_string(error), explanation);
}

static void start_library(void)
{
    int major = PSM2_VERNO_MAJOR, minor = PSM2_VERNO_MINOR;
    psm2_error_register_handler(NULL, keep_explanation);
    psm2_error_t error = psm2_init(&major, &minor);
    if (error != PSM2_OK)
        fail("psm2_init: %s%s; the psm2 layer needs an Omni-Path card and its driver, hfi1",
             psm2_error_get_string(error), explanation);
}

static void choose_card(struct psm2_ep_open_opts *options)
{
    uint32_t cards = 0;
    int named = 0;
    sscanf(self->hca, "hfi1_%4d%n:%4d%n", &options->unit, &named, &options->port, &named);
    /* PSM2 ignores the unit where it uses shared memory alone. */
    if (!named || self->hca[named] || psm2_ep_num_devunits(&cards) != PSM2_OK ||
        (uint32_t)options->unit >= cards)
        fail("this build's SYSTEM gives rank %d the device %s, which is no Omni-Path card here",
             self->rank, self->hca);
}

static void open_endpoint(void)
{
    struct psm2_ep_open_opts options;
    check(psm2_ep_open_opts_get_defaults(&options), "psm2_ep_open_opts_get_defaults");
    /* Binding is the launcher's business, as with every other layer. */
    options.affinity = PSM2_EP_OPEN_AFFINITY_SKIP;
    if (self->hca)
        choose_card(&options);
    check(psm2_ep_open(job, &options, &own, &own_id), "psm2_ep_open");
    check(psm2_mq_init(own, PSM2_MQ_ORDERMASK_ALL, NULL, 0, &queue), "psm2_mq_init");
}

/* PSM2 waits for the other rank inside its calls, as for room in a queue, and waits for ever. */
static void *watch_other_rank(void *unused)
{
    peer_await_leaving();
    sleep(1); /* unless it is stuck, the main thread reports */
    if (!closed)
        fail(GONE " (PSM2 kept waiting for it)");
    return unused;
}

static void open_layer(const struct endpoint *endpoint)
{
    self = endpoint;
    peer_in_turn(start_library);
    if (self->rank == 0) {
        psm2_uuid_generate(job);
        self->tell(job, sizeof job);
    } else {
        self->hear(job, sizeof job);
    }
    peer_in_turn(open_endpoint);
    pthread_t watcher;
    int error = pthread_create(&watcher, NULL, watch_other_rank, NULL);
    if (error)
        fail("pthread_create: %s", strerror(error));

    psm2_epid_t other_id;
    psm2_error_t outcome;
    self->tell(&own_id, sizeof own_id);
    self->hear(&other_id, sizeof other_id);
    if (other_id == own_id)
        fail("PSM2 gives both ranks one address; PSM2_DEVICES must hold hfi, or shm on one host");
    check(psm2_ep_connect(own, 1, &other_id, NULL, &outcome, &other, NO_TIMEOUT), "psm2_ep_connect");
    check(outcome, "psm2_ep_connect");
}

static bool advance(void)
{
    psm2_error_t error = psm2_poll(own);
    if (error != PSM2_OK_NO_PROGRESS)
        check(error, "psm2_poll");
    return error == PSM2_OK;
}

static void progress(void)
{
    advance();
}

/* Not psm2_mq_wait, which would never notice that the other rank has gone. */
static void complete(size_t count, const char *call)
{
    for (size_t index = 0; index < count; index++) {
        psm2_mq_status_t status;
        psm2_error_t error;
        unsigned long polls = 0;
        while ((error = psm2_mq_test(&requests[index], &status)) == PSM2_MQ_NO_COMPLETIONS)
            if (!advance() && back_off(&polls))
                peer_require_alive();
        check(error, call);
        check(status.error_code, call);
    }
}

static void send_messages(size_t offset, size_t size, size_t count)
{
    for (size_t index = 0; index < count; index++)
        check(psm2_mq_isend(queue, other, 0, TAG, self->outbox + offset + index * size,
                            (uint32_t)size, NULL, &requests[index]),
              "psm2_mq_isend");
    complete(count, "psm2_mq_isend");
}

static void receive_messages(size_t offset, size_t size, size_t count)
{
    for (size_t index = 0; index < count; index++)
        check(psm2_mq_irecv(queue, TAG, UINT64_MAX, 0, self->inbox + offset + index * size,
                            (uint32_t)size, NULL, &requests[index]),
              "psm2_mq_irecv");
    complete(count, "psm2_mq_irecv");
}

static void close_layer(void)
{
    peer_barrier();
    check(psm2_mq_finalize(queue), "psm2_mq_finalize");
    check(psm2_ep_close(own, PSM2_EP_CLOSE_GRACEFUL, NO_TIMEOUT), "psm2_ep_close");
    check(psm2_finalize(), "psm2_finalize");
    closed = true;
}

const struct layer psm2_layer = {
    .open = open_layer,
    .send = send_messages,
    .receive = receive_messages,
    .progress = progress,
    .close = close_layer,
};
