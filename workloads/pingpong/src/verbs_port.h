/* The port of an InfiniBand or RoCE adapter that a rank uses, and the way from it to another. */
#ifndef VERBS_PORT_H
#define VERBS_PORT_H

#include <infiniband/verbs.h>

/* Sent as it is, hence the fixed widths. */
struct port_address {
    union ibv_gid gid;
    uint32_t lid, ethernet;
    uint32_t mtu; /* enum ibv_mtu */
    uint32_t needs_global_header;
};

struct port {
    struct ibv_context *context;
    uint8_t number, gid_index;
    size_t largest_message;
    struct port_address address;
};

/* `hca` is NAME, NAME:PORT, or NULL for the first active port; a negative `gid_index` leaves the
 * GID to be chosen. Ends the run if there is no such port. */
struct port open_port(const char *hca, int gid_index);

struct ibv_ah_attr route(const struct port *from, const struct port_address *to);

#endif
