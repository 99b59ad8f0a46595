/* The command line. */
#ifndef OPTIONS_H
#define OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

#define MAX_SIZES 31 /* doubling from 1 B to the limit of 1 GiB */

enum fault { FAULT_NONE, FAULT_PING, FAULT_PONG, FAULT_STREAM, FAULT_STALE };

struct options {
    char **argv;
    const char *layer, *memory, *junit, *listen, *connect;
    size_t min_size, max_size;
    size_t iterations; /* 0: as many as fit in `milliseconds` */
    size_t milliseconds, window, timeout;
    size_t corrupt_size; /* 0: none */
    enum fault fault;
    int gid_index; /* -1: the best */
    bool list_layers, help;
    char error[256]; /* the first mistake, or empty */
};

extern const char usage[];

/* Reads on after a mistake, so that the JUnit file is known and can record it. */
struct options parse_options(int argc, char **argv);

#endif
