/* The affinities that `make SYSTEM=name` compiled in. */
#ifndef SYSTEM_H
#define SYSTEM_H

struct system {
    const char *name;
    int gpus[2];         /* by rank */
    const char *hcas[2]; /* by rank; NULL for any */
};

extern const struct system this_system;

#endif
