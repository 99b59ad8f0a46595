/* Payloads go over the connection on which the ranks met, one system call for each message. */
#include "layer.h"

static const struct endpoint *self;

static void open_layer(const struct endpoint *endpoint)
{
    self = endpoint;
}

static void send_messages(size_t offset, size_t size, size_t count)
{
    for (size_t index = 0; index < count; index++)
        self->tell(self->outbox + offset + index * size, size);
}

static void receive_messages(size_t offset, size_t size, size_t count)
{
    for (size_t index = 0; index < count; index++)
        self->hear(self->inbox + offset + index * size, size);
}

const struct layer tcp_layer = {
    .open = open_layer,
    .send = send_messages,
    .receive = receive_messages,
};
