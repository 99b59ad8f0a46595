/* A library whose lock is held at every fork, as by a thread of its own, and which `send` needs. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take(void) { pthread_mutex_lock(&lock); }
static void give(void) { pthread_mutex_unlock(&lock); }
__attribute__((constructor)) static void load(void) { pthread_atfork(take, give, NULL); }

ssize_t send(int connection, const void *data, size_t bytes, int flags) {
    if (pthread_mutex_trylock(&lock)) abort();
    give();
    return sendto(connection, data, bytes, flags, NULL, 0);
}
