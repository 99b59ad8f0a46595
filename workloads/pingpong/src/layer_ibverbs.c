/* RDMA writes over a reliable connection, each announced by its immediate data. A write names its
 * own place, so receives can be posted ahead and no message ever waits for one. */
#include <stdio.h>
#include <string.h>

#include "backoff.h"
#include "failure.h"
#include "layer.h"
#include "peer.h"
#include "verbs_port.h"

/* In InfiniBand's codes: an unanswered packet is sent again after about 1 s, 7 times over. */
enum { ACK_TIMEOUT = 18, RETRIES = 7, NOT_READY_RETRIES = 6, NOT_READY_DELAY = 12 };
enum { COMPLETIONS_PER_POLL = 16 };

/* Sent as it is, hence the fixed widths. */
struct introduction {
    struct port_address port;
    uint64_t inbox;
    uint32_t inbox_key, queue_pair;
};

static const struct endpoint *self;
static struct port port;
static struct ibv_pd *domain;
static struct ibv_mr *outbox, *inbox;
static struct ibv_cq *sent, *arrived;
static struct ibv_qp *pair;
static struct introduction other;

static void check(int error, const char *call)
{
    if (error)
        peer_fail("%s: %s", call, strerror(error));
}

static void *created(void *object, const char *call)
{
    if (!object)
        fail("%s: %m", call);
    return object;
}

static struct ibv_mr *pin(char *buffer, unsigned access)
{
    struct ibv_mr *region = ibv_reg_mr(domain, buffer, self->capacity, access);
    if (!region)
        fail("ibv_reg_mr: %m; each rank locks %zu KiB, which `ulimit -l` must allow",
             2 * self->capacity >> 10);
    return region;
}

static void expect_message(void)
{
    struct ibv_recv_wr nowhere = {0}, *refused;
    check(ibv_post_recv(pair, &nowhere, &refused), "ibv_post_recv");
}

static void create_pair(void)
{
    port = open_port(self->hca, self->gid_index);
    fprintf(stderr, "pingpong: rank %d uses %s:%d (%s), GID %d\n", self->rank,
            ibv_get_device_name(port.context->device), port.number,
            port.address.ethernet ? "RoCE" : "InfiniBand", port.gid_index);
    domain = created(ibv_alloc_pd(port.context), "ibv_alloc_pd");
    sent = created(ibv_create_cq(port.context, MAX_WINDOW, NULL, NULL, 0), "ibv_create_cq");
    arrived = created(ibv_create_cq(port.context, MAX_WINDOW, NULL, NULL, 0), "ibv_create_cq");
    struct ibv_qp_init_attr wishes = {
        .qp_type = IBV_QPT_RC,
        .send_cq = sent,
        .recv_cq = arrived,
        .cap = {.max_send_wr = MAX_WINDOW, .max_recv_wr = MAX_WINDOW,
                .max_send_sge = 1, .max_recv_sge = 1},
    };
    pair = created(ibv_create_qp(domain, &wishes), "ibv_create_qp");
    /* Pinned for writing, or the adapter could keep reading pages that a later fill replaces. */
    outbox = pin(self->outbox, IBV_ACCESS_LOCAL_WRITE);
    inbox = pin(self->inbox, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

    struct ibv_qp_attr initial = {.qp_state = IBV_QPS_INIT, .port_num = port.number,
                                  .qp_access_flags = IBV_ACCESS_REMOTE_WRITE};
    int fields = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    check(ibv_modify_qp(pair, &initial, fields), "ibv_modify_qp to INIT");
    for (int index = 0; index < MAX_WINDOW; index++)
        expect_message();
}

static void connect_pair(void)
{
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = route(&port, &other.port),
        .path_mtu = port.address.mtu < other.port.mtu ? port.address.mtu : other.port.mtu,
        .dest_qp_num = other.queue_pair,
        .min_rnr_timer = NOT_READY_DELAY,
    };
    int fields = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    check(ibv_modify_qp(pair, &receiving, fields), "finding the other port: ibv_modify_qp to RTR");

    struct ibv_qp_attr sending = {.qp_state = IBV_QPS_RTS, .timeout = ACK_TIMEOUT,
                                  .retry_cnt = RETRIES, .rnr_retry = NOT_READY_RETRIES};
    fields = IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
             IBV_QP_MAX_QP_RD_ATOMIC;
    check(ibv_modify_qp(pair, &sending, fields), "ibv_modify_qp to RTS");
}

static void open_layer(const struct endpoint *endpoint)
{
    self = endpoint;
    peer_in_turn(create_pair);
    struct introduction mine = {port.address, (uintptr_t)self->inbox, inbox->rkey, pair->qp_num};
    self->tell(&mine, sizeof mine);
    self->hear(&other, sizeof other);
    peer_in_turn(connect_pair);
}

/* Waits for at least one completion, and returns how many it took. */
static size_t take(struct ibv_cq *queue, size_t most, const char *what)
{
    struct ibv_wc done[COMPLETIONS_PER_POLL];
    int count, room = most < COMPLETIONS_PER_POLL ? (int)most : COMPLETIONS_PER_POLL;
    for (unsigned long polls = 0; (count = ibv_poll_cq(queue, room, done)) == 0;)
        if (back_off(&polls))
            peer_require_alive();
    if (count < 0)
        peer_fail("ibv_poll_cq failed");
    for (int index = 0; index < count; index++)
        if (done[index].status != IBV_WC_SUCCESS)
            peer_fail("%s: %s (vendor error %#x)", what, ibv_wc_status_str(done[index].status),
                      done[index].vendor_err);
    return (size_t)count;
}

static void send_messages(size_t offset, size_t size, size_t count)
{
    if (size > port.largest_message)
        fail("the port carries messages of at most %zu bytes", port.largest_message);
    for (size_t index = 0; index < count; index++, offset += size) {
        struct ibv_sge payload = {(uintptr_t)self->outbox + offset, (uint32_t)size, outbox->lkey};
        /* Requests complete in order, and one that fails completes unasked. */
        struct ibv_send_wr *refused, request = {
            .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
            .send_flags = index + 1 == count ? IBV_SEND_SIGNALED : 0,
            .sg_list = &payload,
            .num_sge = 1,
            .wr.rdma = {other.inbox + offset, other.inbox_key},
        };
        check(ibv_post_send(pair, &request, &refused), "ibv_post_send");
    }
    take(sent, 1, "sending");
}

static void receive_messages(size_t offset, size_t size, size_t count)
{
    (void)offset, (void)size;
    while (count > 0)
        for (size_t taken = take(arrived, count, "receiving"); taken > 0; taken--, count--)
            expect_message();
}

static void close_layer(void)
{
    check(ibv_destroy_qp(pair), "ibv_destroy_qp");
    check(ibv_destroy_cq(sent), "ibv_destroy_cq");
    check(ibv_destroy_cq(arrived), "ibv_destroy_cq");
    check(ibv_dereg_mr(outbox), "ibv_dereg_mr");
    check(ibv_dereg_mr(inbox), "ibv_dereg_mr");
    check(ibv_dealloc_pd(domain), "ibv_dealloc_pd");
    ibv_close_device(port.context);
}

const struct layer ibverbs_layer = {
    .open = open_layer,
    .send = send_messages,
    .receive = receive_messages,
    .close = close_layer,
};
