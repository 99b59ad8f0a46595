/* Adapters that Soft-RoCE cannot play, in place of libibverbs.
 * `adapters HCA HCA GID-INDEX` prints the way from the first to the second; "any" names none. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "verbs_port.h"

#undef ibv_query_port
enum { V1 = IBV_GID_TYPE_ROCE_V1, V2 = IBV_GID_TYPE_ROCE_V2 };

/* Each has a port 1 that is down, and a port 2. A LID makes it InfiniBand. */
static struct adapter {
    struct ibv_device device;
    int lid, flags;
    struct { const char *address; int type; } gids[8];
} adapters[] = {
    {{.name = "iwarp", .transport_type = IBV_TRANSPORT_IWARP}, .gids = {{"fe80::1", V1}}},
    {{.name = "locked"}, 1, .gids = {{"fe80::1"}}},
    {{.name = "ib_1"}, 11, .gids = {{"fe80::11"}}},
    {{.name = "ib_10"}, 12, .gids = {{"fe80::12"}}},
    {{.name = "virtual"}, 13, IBV_QPF_GRH_REQUIRED, {{"fe80::13"}}},
    {{.name = "elsewhere"}, 14, .gids = {{"fec0::14"}}},
    {{.name = "roce"}, .gids = {{"fe80::2", V1}, {"fe80::2", V2}, {"2001:db8::2", V2},
                                [5] = {"::ffff:192.0.2.2", V1}, {"::ffff:192.0.2.2", V2}}},
    {{.name = "roce6"}, .gids = {{"fe80::3", V1}, {"fe80::3", V2}, {"2001:db8::3", V2}}},
    {{.name = "bare"}},
};

struct ibv_device **ibv_get_device_list(int *count) {
    static struct ibv_device *list[16];
    for (size_t i = 0; i < sizeof adapters / sizeof *adapters; i++) list[i] = &adapters[i].device;
    return list;
}
void ibv_free_device_list(struct ibv_device **list) {}
const char *ibv_get_device_name(struct ibv_device *device) { return device->name; }
struct ibv_context *ibv_open_device(struct ibv_device *device) {
    struct ibv_context *context = calloc(1, sizeof *context);
    context->device = device;
    return strcmp(device->name, "locked") ? context : NULL;
}
int ibv_close_device(struct ibv_context *context) { return 0; }
int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *facts) {
    facts->phys_port_cnt = 2;
    return 0;
}
int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *facts) {
    struct adapter *adapter = (struct adapter *)context->device;
    *(struct ibv_port_attr *)facts = (struct ibv_port_attr){
        .state = port == 2 ? IBV_PORT_ACTIVE : IBV_PORT_DOWN, .gid_tbl_len = 8,
        .lid = adapter->lid, .flags = adapter->flags,
        .link_layer = adapter->lid ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET};
    return 0;
}
int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index,
                      struct ibv_gid_entry *entry, uint32_t flags, size_t size) {
    struct adapter *adapter = (struct adapter *)context->device;
    if (!adapter->gids[index].address) return ENODATA;
    inet_pton(AF_INET6, adapter->gids[index].address, entry->gid.raw);
    entry->gid_type = adapter->gids[index].type;
    return 0;
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    puts("");
    exit(0);
}

int main(int argc, char **argv) {
    struct port from = open_port(strcmp(argv[1], "any") ? argv[1] : NULL, atoi(argv[3]));
    struct port to = open_port(argv[2], atoi(argv[3]));
    struct ibv_ah_attr way = route(&from, &to.address);
    char gid[INET6_ADDRSTRLEN];
    inet_ntop(AF_INET6, way.grh.dgid.raw, gid, sizeof gid);
    printf("%s:%d to LID %d", from.context->device->name, way.port_num, way.dlid);
    printf(way.is_global ? ", GID %d to %s\n" : "\n", way.grh.sgid_index, gid);
}
