/* How the two ranks find each other, and the channel on which they agree what to do:
 * MPI for the mpi layer, a TCP connection for every other. */
#ifndef PEER_H
#define PEER_H

#include <stddef.h>

#include "options.h"

/* The rank that this process will have; known before anything can go wrong. */
int peer_expected_rank(const struct options *options);

/* Returns this process's rank. It may start the other one. */
int peer_meet(const struct options *options);
void peer_part(void);

void peer_tell(const void *data, size_t bytes);
void peer_hear(void *data, size_t bytes);
void peer_barrier(void);
/* Rank 0 takes the step first, so that it is the one to report a fault that both would meet.
 * The step must not depend on the other rank's process. */
void peer_in_turn(void (*step)(void));

/* Has peer_hear call `progress` while it waits; NULL lets it sleep. */
void peer_poll_with(void (*progress)(void));
void peer_require_alive(void);
void peer_await_leaving(void);
/* As `fail`, for an error of a transport, which may be the first sign that the other rank died. */
void peer_fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

#endif
