#include "layer_mpi.h"

#include <mpi.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#include "backoff.h"
#include "failure.h"
#include "layer.h"

enum { CONTROL_TAG, PAYLOAD_TAG };

static const struct endpoint *self;
static int other;
static MPI_Request requests[MAX_WINDOW];

static void check(int error, const char *call)
{
    if (error == MPI_SUCCESS)
        return;
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(error, text, &length);
    fail("%s: %s", call, text);
}

/* Not MPI_Wait, which may spin through a whole time slice while the other rank needs the core. */
static void complete(size_t count)
{
    unsigned long polls = 0;
    for (size_t index = 0; index < count;) {
        int done;
        check(MPI_Test(&requests[index], &done, MPI_STATUS_IGNORE), "MPI_Test");
        if (done)
            index++;
        else
            back_off(&polls);
    }
}

static void send_tagged(const char *data, size_t size, size_t count, int tag)
{
    for (size_t index = 0; index < count; index++)
        check(MPI_Isend(data + index * size, (int)size, MPI_BYTE, other, tag, MPI_COMM_WORLD,
                        &requests[index]), "MPI_Isend");
    complete(count);
}

static void receive_tagged(char *data, size_t size, size_t count, int tag)
{
    for (size_t index = 0; index < count; index++)
        check(MPI_Irecv(data + index * size, (int)size, MPI_BYTE, other, tag, MPI_COMM_WORLD,
                        &requests[index]), "MPI_Irecv");
    complete(count);
}

int mpi_start(void)
{
    int rank, ranks;
    if (MPI_Init(NULL, NULL) != MPI_SUCCESS)
        fail("MPI_Init failed");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    check(MPI_Comm_rank(MPI_COMM_WORLD, &rank), "MPI_Comm_rank");
    check(MPI_Comm_size(MPI_COMM_WORLD, &ranks), "MPI_Comm_size");
    if (ranks != 2) {
        /* The launcher ends all ranks once one exits, so the others let rank 0 record why. */
        if (rank != 0)
            MPI_Barrier(MPI_COMM_WORLD);
        fail("there must be exactly 2 ranks, not %d: mpirun -n 2 pingpong", ranks);
    }
    other = 1 - rank;
    return rank;
}

void mpi_stop(void)
{
    int started;
    MPI_Initialized(&started);
    if (started && MPI_Finalize() != MPI_SUCCESS)
        fail("MPI_Finalize failed");
}

void mpi_tell(const void *data, size_t bytes)
{
    send_tagged(data, bytes, 1, CONTROL_TAG);
}

void mpi_hear(void *data, size_t bytes)
{
    receive_tagged(data, bytes, 1, CONTROL_TAG);
}

void mpi_require_cuda_support(void)
{
#if defined OMPI_HAVE_MPI_EXT_CUDA || defined MPIX_GPU_SUPPORT_CUDA
    if (!MPIX_Query_cuda_support())
        fail("--memory cuda needs a CUDA-aware MPI, but MPIX_Query_cuda_support says no: "
             "MPI was built without CUDA, or found no driver or no GPU");
#else
    fail("--memory cuda needs a CUDA-aware MPI, but this one lacks MPIX_Query_cuda_support");
#endif
}

static void open_layer(const struct endpoint *endpoint)
{
    self = endpoint;
}

static void send_messages(size_t offset, size_t size, size_t count)
{
    send_tagged(self->outbox + offset, size, count, PAYLOAD_TAG);
}

static void receive_messages(size_t offset, size_t size, size_t count)
{
    receive_tagged(self->inbox + offset, size, count, PAYLOAD_TAG);
}

const struct layer mpi_layer = {
    .open = open_layer,
    .send = send_messages,
    .receive = receive_messages,
};
