#include "sockets.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "failure.h"

static const int on = 1;

static struct addrinfo *resolve(const char *address)
{
    const char *colon = strrchr(address, ':');
    const char *port = colon ? colon + 1 : "";
    if (colon == address || !*port || port[strspn(port, "0123456789")] ||
        strtoul(port, NULL, 10) > 65535)
        fail("'%s' is not HOST:PORT, with a port up to 65535", address);

    int brackets = address[0] == '[' && colon[-1] == ']';
    char *host = strndup(address + brackets, (size_t)(colon - address - 2 * brackets));
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int error = getaddrinfo(host, port, &hints, &found);
    if (error)
        fail("cannot resolve '%s': %s", address, gai_strerror(error));
    free(host);
    return found;
}

static int without_delay(int connection)
{
    if (setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0)
        fail("cannot set TCP_NODELAY: %m");
    return connection;
}

int socket_listen(const char *address)
{
    struct addrinfo *found = resolve(address);
    for (struct addrinfo *each = found; each; each = each->ai_next) {
        int listener = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (listener < 0)
            continue;
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        if (bind(listener, each->ai_addr, each->ai_addrlen) == 0 && listen(listener, 1) == 0) {
            freeaddrinfo(found);
            return listener;
        }
        close(listener);
    }
    fail("cannot listen on %s: %m", address);
}

int socket_port(int listener)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } name;
    socklen_t length = sizeof name;
    if (getsockname(listener, &name.any, &length) != 0)
        fail("cannot learn the port: %m");
    return ntohs(name.any.sa_family == AF_INET6 ? name.v6.sin6_port : name.v4.sin_port);
}

int socket_accept(int listener)
{
    int connection = TEMP_FAILURE_RETRY(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
    if (connection < 0)
        fail("cannot accept the other rank: %m");
    close(listener);
    return without_delay(connection);
}

int socket_connect(const char *address)
{
    struct addrinfo *found = resolve(address);
    for (;; usleep(20000)) {
        bool refused = false;
        for (struct addrinfo *each = found; each; each = each->ai_next) {
            int connection = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
            if (connection < 0)
                continue;
            if (connect(connection, each->ai_addr, each->ai_addrlen) == 0) {
                freeaddrinfo(found);
                return without_delay(connection);
            }
            refused |= errno == ECONNREFUSED;
            close(connection);
        }
        if (!refused)
            fail("cannot connect to %s: %m", address);
    }
}

void socket_write(int connection, const void *data, size_t bytes)
{
    for (const char *next = data; bytes > 0;) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(connection, next, bytes, MSG_NOSIGNAL));
        if (sent < 0)
            fail(GONE ": %m");
        next += sent;
        bytes -= (size_t)sent;
    }
}

void socket_read(int connection, void *data, size_t bytes)
{
    for (char *next = data; bytes > 0;) {
        ssize_t received = TEMP_FAILURE_RETRY(recv(connection, next, bytes, MSG_WAITALL));
        if (received < 0)
            fail(GONE ": %m");
        if (received == 0)
            fail(GONE);
        next += received;
        bytes -= (size_t)received;
    }
}

static bool has_event(int connection, short event, int milliseconds)
{
    struct pollfd wanted = {.fd = connection, .events = event};
    return TEMP_FAILURE_RETRY(poll(&wanted, 1, milliseconds)) > 0;
}

bool socket_readable(int connection)
{
    return has_event(connection, POLLIN, 0);
}

bool socket_closes_within(int connection, int milliseconds)
{
    return has_event(connection, POLLRDHUP, milliseconds);
}
