/* Tagged messages through UCX, which picks its transports as UCX_TLS allows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

#include "backoff.h"
#include "failure.h"
#include "layer.h"
#include "peer.h"

enum { TAG = 1, MAX_ADDRESS = 1 << 16 };

static const struct endpoint *self;
static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h other;
static const ucp_request_param_t defaults;
static ucs_status_ptr_t requests[MAX_WINDOW];

static void check(ucs_status_t status, const char *call)
{
    if (status != UCS_OK)
        peer_fail("%s: %s", call, ucs_status_string(status));
}

static void progress(void)
{
    ucp_worker_progress(worker);
}

static void complete(ucs_status_ptr_t request, const char *call)
{
    if (!UCS_PTR_IS_PTR(request)) {
        check(UCS_PTR_STATUS(request), call);
        return;
    }
    ucs_status_t status;
    unsigned long polls = 0;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS)
        if (!ucp_worker_progress(worker) && back_off(&polls))
            peer_require_alive();
    ucp_request_free(request);
    check(status, call);
}

/* UCX only warns of a missing device and carries on without it, so look at what it opened. */
static void require_device(const char *hca)
{
    char *resources, line_end[128];
    size_t length;
    FILE *stream = open_memstream(&resources, &length);
    if (!stream)
        fail("cannot list UCX's devices: %m");
    ucp_context_print_info(context, stream);
    fclose(stream);
    snprintf(line_end, sizeof line_end, "/%s\n", hca);
    if (!strstr(resources, line_end))
        fail("this build's SYSTEM gives rank %d the device %s, which UCX cannot use here",
             self->rank, hca);
    free(resources);
}

static void create_worker(void)
{
    ucp_config_t *config;
    check(ucp_config_read(NULL, NULL, &config), "ucp_config_read");
    if (self->hca)
        check(ucp_config_modify(config, "NET_DEVICES", self->hca), "ucp_config_modify");
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    check(ucp_init(&features, config, &context), "ucp_init");
    ucp_config_release(config);
    if (self->hca)
        require_device(self->hca);
    check(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker), "ucp_worker_create");
}

static void connect_workers(void)
{
    static char theirs[MAX_ADDRESS];
    ucp_address_t *mine;
    size_t length;
    check(ucp_worker_get_address(worker, &mine, &length), "ucp_worker_get_address");
    self->tell(&length, sizeof length);
    self->tell(mine, length);
    ucp_worker_release_address(worker, mine);

    self->hear(&length, sizeof length);
    if (length > sizeof theirs)
        fail("the other rank's UCX address has %zu bytes; the limit is %d", length, MAX_ADDRESS);
    self->hear(theirs, length);
    ucp_ep_params_t target = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                              .address = (const ucp_address_t *)theirs};
    check(ucp_ep_create(worker, &target, &other), "ucp_ep_create");
}

static void open_layer(const struct endpoint *endpoint)
{
    self = endpoint;
    peer_in_turn(create_worker);
    connect_workers();
}

static void send_messages(size_t offset, size_t size, size_t count)
{
    for (size_t index = 0; index < count; index++)
        requests[index] =
            ucp_tag_send_nbx(other, self->outbox + offset + index * size, size, TAG, &defaults);
    for (size_t index = 0; index < count; index++)
        complete(requests[index], "ucp_tag_send_nbx");
}

static void receive_messages(size_t offset, size_t size, size_t count)
{
    for (size_t index = 0; index < count; index++)
        requests[index] = ucp_tag_recv_nbx(worker, self->inbox + offset + index * size, size, TAG,
                                           ~(ucp_tag_t)0, &defaults);
    for (size_t index = 0; index < count; index++)
        complete(requests[index], "ucp_tag_recv_nbx");
}

static void close_layer(void)
{
    complete(ucp_ep_close_nbx(other, &defaults), "ucp_ep_close_nbx");
    /* The other rank's close needs this worker's answers. */
    peer_barrier();
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
}

const struct layer ucp_layer = {
    .open = open_layer,
    .send = send_messages,
    .receive = receive_messages,
    .progress = progress,
    .close = close_layer,
};
