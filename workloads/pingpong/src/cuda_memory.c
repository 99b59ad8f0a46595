/* Buffers on the rank's GPU, filled and verified there. */
#include "cuda_check.h"
#include "cuda_kernels.h"
#include "layer.h"

static const struct endpoint *self;
static unsigned long long *first_on_device;

static char *allocate(size_t bytes)
{
    void *data;
    cuda_check(self, cudaMalloc(&data, bytes), "cudaMalloc");
    return data;
}

static void release(char *data)
{
    cuda_check(self, cudaFree(data), "cudaFree");
}

static void copy(void *to, const void *from, size_t bytes)
{
    cuda_check(self, cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "cudaMemcpy");
    cuda_check(self, cudaDeviceSynchronize(), "cudaMemcpy");
}

static void fill(char *data, size_t bytes, uint64_t seed, uint64_t mask)
{
    cuda_check(self, launch_fill(data, bytes, seed, mask), "launching the fill kernel");
    cuda_check(self, cudaDeviceSynchronize(), "running the fill kernel");
}

static size_t first_mismatch(const char *data, size_t bytes, uint64_t seed)
{
    unsigned long long first = bytes;
    copy(first_on_device, &first, sizeof first);
    cuda_check(self, launch_verify(data, bytes, seed, first_on_device),
               "launching the verify kernel");
    cuda_check(self, cudaDeviceSynchronize(), "running the verify kernel");
    copy(&first, first_on_device, sizeof first);
    return first;
}

static void flip_bit(char *byte)
{
    char value;
    copy(&value, byte, 1);
    value ^= 1;
    copy(byte, &value, 1);
}

/* Kernels that do nothing would find no mismatch, so they must first find a planted one. */
static void prove_kernels(void)
{
    enum { BYTES = 1000, PLANTED = 777 };
    char *probe = allocate(BYTES);
    fill(probe, BYTES, 1, 0);
    flip_bit(probe + PLANTED);
    if (first_mismatch(probe, BYTES, 1) != PLANTED)
        self->fail("the kernels on GPU %d miss a planted error, so they cannot verify", self->gpu);
    release(probe);
}

static void attach(int gpu)
{
    if (cudaSetDevice(gpu) == cudaSuccess)
        cudaFree(NULL); /* before CUDA 12, only this makes the context */
}

static void open_memory(const struct endpoint *endpoint)
{
    self = endpoint;
    cuda_check(self, cudaSetDevice(self->gpu), "cudaSetDevice");
    first_on_device = (unsigned long long *)allocate(sizeof *first_on_device);
    prove_kernels();
}

const struct memory cuda_memory = {
    .name = "cuda",
    .attach = attach,
    .open = open_memory,
    .allocate = allocate,
    .release = release,
    .fill = fill,
    .first_mismatch = first_mismatch,
    .flip_bit = flip_bit,
};
