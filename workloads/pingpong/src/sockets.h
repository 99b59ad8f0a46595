/* TCP connections. Every function ends the run on an error. */
#ifndef SOCKETS_H
#define SOCKETS_H

#include <stdbool.h>
#include <stddef.h>

/* An address is HOST:PORT, or [HOST]:PORT for IPv6. Port 0 listens on any free one. */
int socket_listen(const char *address);
int socket_port(int listener);
/* Closes the listener. */
int socket_accept(int listener);
/* Keeps trying while nobody listens, since the ranks may start in any order. */
int socket_connect(const char *address);

void socket_write(int connection, const void *data, size_t bytes);
void socket_read(int connection, void *data, size_t bytes);
bool socket_readable(int connection);
bool socket_closes_within(int connection, int milliseconds);

#endif
