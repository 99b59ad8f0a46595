/* GPU to GPU within a node: the sender copies straight into the other rank's inbox, which it has
 * mapped through CUDA IPC, and then says so with one byte over TCP. */
#include "cuda_check.h"
#include "layer.h"

static const struct endpoint *self;
static void *other_inbox;

static void open_layer(const struct endpoint *endpoint)
{
    self = endpoint;
    cudaIpcMemHandle_t handle;
    cuda_check(self, cudaIpcGetMemHandle(&handle, self->inbox), "cudaIpcGetMemHandle");
    self->tell(&handle, sizeof handle);
    self->hear(&handle, sizeof handle);
    cuda_check(self, cudaIpcOpenMemHandle(&other_inbox, handle, cudaIpcMemLazyEnablePeerAccess),
               "cudaIpcOpenMemHandle (both ranks must be on one node)");
}

static void send_messages(size_t offset, size_t size, size_t count)
{
    for (size_t at = offset; at < offset + count * size; at += size)
        cuda_check(self, cudaMemcpyAsync((char *)other_inbox + at, self->outbox + at, size,
                                         cudaMemcpyDeviceToDevice, 0), "cudaMemcpyAsync");
    cuda_check(self, cudaStreamSynchronize(0), "copying to the other rank");
    self->tell("", 1);
}

static void receive_messages(size_t offset, size_t size, size_t count)
{
    (void)offset, (void)size, (void)count;
    char arrived;
    self->hear(&arrived, 1);
}

static void close_layer(void)
{
    cuda_check(self, cudaIpcCloseMemHandle(other_inbox), "cudaIpcCloseMemHandle");
}

const struct layer CUDA_LAYER = {
    .memory = &cuda_memory,
    .open = open_layer,
    .send = send_messages,
    .receive = receive_messages,
    .close = close_layer,
};
