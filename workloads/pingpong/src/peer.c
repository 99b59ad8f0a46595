#include "peer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backoff.h"
#include "failure.h"
#include "layer_mpi.h"
#include "sockets.h"

/* Set for a rank that the other one started: the descriptor of their connection. */
#define INHERITED "PINGPONG_CONNECTION"

/* A dying process loses its memory and its sockets one by one, so a transport may notice before
 * the ranks' own connection closes. This is how long that may lag. */
enum { DEATH_LAG_MS = 2000 };

static int rank;
static int connection = -1;
static pid_t child;
static void (*poll_layer)(void);
static bool in_local_step;

static bool leaves_within(int milliseconds)
{
#if HAVE_TCP
    return connection >= 0 && socket_closes_within(connection, milliseconds);
#else
    (void)milliseconds;
    return false;
#endif
}

static bool died_first(void)
{
    /* Rank 1 waits longer, so that rank 0 does not take a fault that both met for a death. */
    return !in_local_step && leaves_within(DEATH_LAG_MS * (1 + rank));
}

/* UCX and PSM2 abort when they cannot read the other rank's memory. Any other abort goes on. */
static void explain_abort(int signal_number)
{
    signal(signal_number, SIG_DFL);
    if (died_first())
        fail(GONE " (the transport aborted)");
    raise(signal_number);
}

static const char *launcher_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
    for (size_t index = 0; index < sizeof names / sizeof *names; index++)
        if (getenv(names[index]))
            return getenv(names[index]);
    return NULL;
}

int peer_expected_rank(const struct options *options)
{
    if (options->listen || options->connect)
        return !options->listen;
    return launcher_rank() ? atoi(launcher_rank()) : getenv(INHERITED) != NULL;
}

#if HAVE_TCP
static void meet_at_address(const struct options *options)
{
    rank = peer_expected_rank(options);
    if (rank == 1) {
        connection = socket_connect(options->connect);
        return;
    }
    int listener = socket_listen(options->listen);
    fprintf(stderr, "pingpong: waiting on port %d\n", socket_port(listener));
    connection = socket_accept(listener);
}

/* A fork alone will not do. UCX starts a thread as it is loaded, and a lock which that thread held
 * at that moment would stay locked in the child for good. */
static void start_second_rank(char **argv, int its_end)
{
    char program[PATH_MAX], number[16];
    snprintf(number, sizeof number, "%d", its_end);
    signal(SIGCHLD, SIG_DFL);
    if (!realpath("/proc/self/exe", program) || setenv(INHERITED, number, 1) != 0 ||
        fcntl(its_end, F_SETFD, 0) != 0 || (child = fork()) < 0)
        fail("cannot start the second rank: %m");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execv(program, argv);
        _exit(1);
    }
    close(its_end);
}

static void meet_own_child(const struct options *options)
{
    rank = peer_expected_rank(options);
    if (rank == 1) {
        connection = atoi(getenv(INHERITED));
        return;
    }
    char address[32];
    int listener = socket_listen("127.0.0.1:0");
    snprintf(address, sizeof address, "127.0.0.1:%d", socket_port(listener));
    /* Connected beforehand, so that either rank sees the other's death from the start. */
    int childs_end = socket_connect(address);
    connection = socket_accept(listener);
    start_second_rank(options->argv, childs_end);
}
#endif

#if HAVE_TCP && HAVE_MPI
static void meet_through_mpi(void)
{
    char host[256] = "", other_host[256], address[300];
    gethostname(host, sizeof host - 1);
    rank = mpi_start();
    if (rank == 1) {
        mpi_tell(host, sizeof host);
        mpi_hear(address, sizeof address);
        connection = socket_connect(address);
        return;
    }
    mpi_hear(other_host, sizeof other_host);
    bool same_host = strcmp(host, other_host) == 0;
    int listener = socket_listen(same_host ? "127.0.0.1:0" : "0.0.0.0:0");
    snprintf(address, sizeof address, "%s:%d", same_host ? "127.0.0.1" : host,
             socket_port(listener));
    mpi_tell(address, sizeof address);
    connection = socket_accept(listener);
}
#endif

int peer_meet(const struct options *options)
{
    bool by_address = options->listen || options->connect;
#if HAVE_MPI
    if (strcmp(options->layer, "mpi") == 0) {
        if (by_address || !launcher_rank())
            fail("the mpi layer runs only under a launcher: mpirun -n 2 pingpong");
        return rank = mpi_start();
    }
#endif
#if HAVE_TCP
    if (by_address)
        meet_at_address(options);
    else if (!launcher_rank())
        meet_own_child(options);
    else
#if HAVE_MPI
        meet_through_mpi();
#else
        fail("this build has no MPI: start it without a launcher, or with --listen and --connect");
#endif
#endif
    signal(SIGABRT, explain_abort);
    return rank;
}

void peer_part(void)
{
    /* From here on the other rank is free to leave. */
    signal(SIGABRT, SIG_DFL);
#if HAVE_MPI
    mpi_stop();
#endif
    int status;
    if (child > 0 && (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child || status != 0))
        fail("the other rank did not end cleanly");
}

void peer_tell(const void *data, size_t bytes)
{
#if HAVE_TCP
    if (connection >= 0)
        socket_write(connection, data, bytes);
#endif
#if HAVE_MPI
    if (connection < 0)
        mpi_tell(data, bytes);
#endif
}

void peer_hear(void *data, size_t bytes)
{
#if HAVE_TCP
    if (connection >= 0) {
        for (unsigned long polls = 0; poll_layer && !socket_readable(connection); back_off(&polls))
            poll_layer();
        socket_read(connection, data, bytes);
    }
#endif
#if HAVE_MPI
    if (connection < 0)
        mpi_hear(data, bytes);
#endif
}

void peer_barrier(void)
{
    char token = 0;
    if (rank == 1)
        peer_tell(&token, 1);
    peer_hear(&token, 1);
    if (rank == 0)
        peer_tell(&token, 1);
}

static void take_local_step(void (*step)(void))
{
    in_local_step = true;
    step();
    in_local_step = false;
}

void peer_in_turn(void (*step)(void))
{
    if (rank == 0)
        take_local_step(step);
    peer_barrier();
    if (rank == 1)
        take_local_step(step);
}

void peer_poll_with(void (*progress)(void))
{
    poll_layer = progress;
}

void peer_require_alive(void)
{
    if (leaves_within(0))
        fail(GONE);
}

void peer_await_leaving(void)
{
    while (!leaves_within(DEATH_LAG_MS))
        continue;
}

void peer_fail(const char *format, ...)
{
    char reason[768];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (died_first())
        fail(GONE " (%s)", reason);
    fail("%s", reason);
}
