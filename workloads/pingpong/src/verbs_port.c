#include "verbs_port.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "failure.h"

enum { MAX_GIDS = 256, HOP_LIMIT = 64 };

/* Why each device or port was passed over, for the message if none is left. */
static char passed_over[512];

static void pass_over(const char *name, const char *reason)
{
    size_t used = strlen(passed_over);
    snprintf(passed_over + used, sizeof passed_over - used, "; %s %s", name, reason);
}

/* RoCE lists a GID for each IP address and protocol version. Those that can be routed come first. */
static int merit(const struct ibv_gid_entry *entry)
{
    struct in6_addr address;
    memcpy(&address, entry->gid.raw, sizeof address);
    if (entry->gid_type != IBV_GID_TYPE_ROCE_V2)
        return 1;
    return IN6_IS_ADDR_V4MAPPED(&address) ? 4 : IN6_IS_ADDR_LINKLOCAL(&address) ? 2 : 3;
}

static bool choose_gid(struct port *port, int table_length, int wanted)
{
    int best = 0;
    for (int index = 0; index < table_length && index < MAX_GIDS; index++) {
        struct ibv_gid_entry entry;
        /* The table has holes, for which the query fails. */
        if ((wanted >= 0 && index != wanted) ||
            ibv_query_gid_ex(port->context, port->number, (uint32_t)index, &entry, 0) != 0 ||
            merit(&entry) <= best)
            continue;
        best = merit(&entry);
        port->gid_index = (uint8_t)index;
        port->address.gid = entry.gid;
    }
    return best > 0;
}

/* NULL if the port can be used, else why not. */
static const char *examine(struct port *port, int gid_index)
{
    struct ibv_port_attr facts;
    if (ibv_query_port(port->context, port->number, &facts) != 0)
        return "cannot be queried";
    if (facts.state != IBV_PORT_ACTIVE)
        return "is not active";
    bool ethernet = facts.link_layer == IBV_LINK_LAYER_ETHERNET;
    port->largest_message = facts.max_msg_sz;
    port->address = (struct port_address){
        .lid = facts.lid,
        .ethernet = ethernet,
        .mtu = facts.active_mtu,
        .needs_global_header = ethernet || (facts.flags & IBV_QPF_GRH_REQUIRED),
    };
    if (!choose_gid(port, facts.gid_tbl_len, gid_index))
        return gid_index < 0 ? "has no GID" : "has no GID at --gid-index";
    return NULL;
}

static bool try_device(struct ibv_device *device, const char *hca, int gid_index, struct port *port)
{
    const char *name = ibv_get_device_name(device);
    struct ibv_device_attr facts;
    /* iWARP connects only through the connection manager, and EFA has no reliable connections. */
    if (device->transport_type != IBV_TRANSPORT_IB) {
        pass_over(name, "is neither InfiniBand nor RoCE");
        return false;
    }
    port->context = ibv_open_device(device);
    if (!port->context) {
        pass_over(name, "cannot be opened (is /dev/infiniband accessible?)");
        return false;
    }
    if (ibv_query_device(port->context, &facts) != 0)
        fail("cannot query the RDMA device %s", name);
    for (int number = 1; number <= facts.phys_port_cnt; number++) {
        char label[IBV_SYSFS_NAME_MAX + 16];
        snprintf(label, sizeof label, "%s:%d", name, number);
        port->number = (uint8_t)number;
        bool wanted = !hca || strcmp(hca, name) == 0 || strcmp(hca, label) == 0;
        const char *fault = wanted ? examine(port, gid_index) : "is not the one named";
        if (!fault)
            return true;
        pass_over(label, fault);
    }
    ibv_close_device(port->context);
    return false;
}

struct port open_port(const char *hca, int gid_index)
{
    struct port port;
    /* NULL where the kernel has no RDMA at all. */
    struct ibv_device **devices = ibv_get_device_list(NULL);
    if (!devices || !devices[0])
        fail("there is no RDMA device here: the ibverbs layer needs an InfiniBand or RoCE adapter");
    for (struct ibv_device **device = devices; *device; device++)
        if (try_device(*device, hca, gid_index, &port)) {
            ibv_free_device_list(devices);
            return port;
        }
    if (hca)
        fail("this build's SYSTEM names the HCA %s, which cannot be used here%s", hca, passed_over);
    fail("no RDMA port can be used here%s", passed_over);
}

struct ibv_ah_attr route(const struct port *from, const struct port_address *to)
{
    if (from->address.ethernet != to->ethernet)
        fail("one rank's port is InfiniBand and the other's is RoCE; name the HCAs in SYSTEM");
    if (!to->ethernet && from->address.gid.global.subnet_prefix != to->gid.global.subnet_prefix)
        fail("the ranks' ports are in different InfiniBand subnets; name the HCAs in SYSTEM");
    struct ibv_ah_attr way = {.dlid = (uint16_t)to->lid, .port_num = from->number};
    if (from->address.needs_global_header || to->needs_global_header) {
        way.is_global = 1;
        way.grh = (struct ibv_global_route){
            .dgid = to->gid, .sgid_index = from->gid_index, .hop_limit = HOP_LIMIT};
    }
    return way;
}
