/* What the benchmark asks of a transport and of a kind of memory. */
#ifndef LAYER_H
#define LAYER_H

#include <stddef.h>
#include <stdint.h>

/* The most messages that one call of send or receive is given. */
#define MAX_WINDOW 1024

/* One rank's side of the run. Its functions let a plugin do without the program's symbols. */
struct endpoint {
    int rank;
    int gpu;
    const char *hca; /* NULL leaves the choice to the transport */
    int gid_index;   /* of the HCA's port; negative leaves the choice to the layer */
    char *outbox;
    char *inbox;
    size_t capacity; /* of the outbox, and of the inbox */
    void (*tell)(const void *data, size_t bytes); /* to the other rank, outside the layer */
    void (*hear)(void *data, size_t bytes);
    void (*fail)(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
};

/* Every function has finished its work when it returns. */
struct memory {
    const char *name;
    void (*attach)(int gpu); /* before MPI starts; open reports a failure. May be NULL */
    void (*open)(const struct endpoint *self); /* may be NULL */
    char *(*allocate)(size_t bytes);
    void (*release)(char *data);
    /* Writes the pattern of `seed`, each word exclusive-ored with `mask`. */
    void (*fill)(char *data, size_t bytes, uint64_t seed, uint64_t mask);
    /* The offset of the first byte that is not the pattern's, or `bytes`. */
    size_t (*first_mismatch)(const char *data, size_t bytes, uint64_t seed);
    void (*flip_bit)(char *byte);
};

/* Moves `count` adjacent messages from one rank's outbox to the same offset of the other's inbox.
 * A function that cannot do its work ends the run; only send and receive must be present. */
struct layer {
    const struct memory *memory; /* the only kind that it can move; NULL for host memory */
    void (*open)(const struct endpoint *self);
    void (*send)(size_t offset, size_t size, size_t count);
    void (*receive)(size_t offset, size_t size, size_t count);
    void (*progress)(void); /* for a transport that moves data only while it is polled */
    void (*close)(void);
};

extern const struct memory host_memory, cuda_memory;
extern const struct layer mpi_layer, tcp_layer, ucp_layer, ibverbs_layer, psm2_layer, portals_layer;

/* The plugin's one export. Change the number with any structure above. */
#define CUDA_LAYER pingpong_cuda_layer_2
extern __attribute__((visibility("default"))) const struct layer CUDA_LAYER;

#endif
