/* One GPU made of files in /dev/shm, with host functions in place of the kernels. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include "cuda_kernels.h"
#include "layer.h"

static struct { void *data; cudaIpcMemHandle_t name; } blocks[8];
static int used;

static cudaError_t map(void **data, const char *name, size_t grow) {
    int file = open(name, O_RDWR | O_CREAT, 0600);
    if (grow && ftruncate(file, grow)) return cudaErrorMemoryAllocation;
    *data = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return *data == MAP_FAILED ? cudaErrorMemoryAllocation : 0;
}
cudaError_t cudaMalloc(void **data, size_t bytes) {
    sprintf(blocks[used].name.reserved, "/dev/shm/gpu-%d-%d", getpid(), used);
    cudaError_t error = map(data, blocks[used].name.reserved, bytes);
    blocks[used++].data = *data;
    return error;
}
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *data) {
    for (int i = 0; i < used; i++) if (blocks[i].data == data) *handle = blocks[i].name;
    return 0;
}
cudaError_t cudaFree(void *data) {
    if (!data) {
        int started = 0, (*ask)(int *) = dlsym(RTLD_DEFAULT, "MPI_Initialized");
        if (ask) ask(&started);
        fprintf(stderr, "a context, %s MPI_Init\n", started ? "after" : "before");
        return 0;
    }
    cudaIpcMemHandle_t handle;
    cudaIpcGetMemHandle(&handle, data);
    return unlink(handle.reserved) ? cudaErrorInvalidValue : 0;
}
cudaError_t cudaIpcOpenMemHandle(void **data, cudaIpcMemHandle_t handle, unsigned flags) {
    const char *sign = getenv("OWNER_DIES");
    if (sign) { /* rank 0 learns of it here, and only later from the connection */
        int owner = atoi(handle.reserved + strlen("/dev/shm/gpu-"));
        if (owner == getppid()) pause();
        if (fork() == 0) { usleep(100000); kill(owner, SIGKILL); _exit(0); }
        if (strcmp(sign, "abort") == 0) abort();
        return cudaErrorInvalidValue;
    }
    return map(data, handle.reserved, 0);
}
cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    memcpy(to, from, bytes);
    return 0;
}
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return getenv("LOSE_COPIES") ? 0 : cudaMemcpy(to, from, bytes, kind);
}
cudaError_t cudaSetDevice(int gpu) { return gpu ? cudaErrorInvalidDevice : 0; }
cudaError_t cudaIpcCloseMemHandle(void *data) { return 0; }
cudaError_t cudaDeviceSynchronize(void) { return 0; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return 0; }
const char *cudaGetErrorString(cudaError_t error) { return "stand-in"; }
const char *cudaGetErrorName(cudaError_t error) { return "stand-in"; }
void fail(const char *format, ...) { abort(); }

cudaError_t launch_fill(char *data, size_t bytes, uint64_t seed, uint64_t mask) {
    host_memory.fill(data, bytes, seed, mask);
    return getenv("NO_KERNEL") ? cudaErrorNoKernelImageForDevice : 0;
}
cudaError_t launch_verify(const char *data, size_t bytes, uint64_t seed, unsigned long long *at) {
    if (!getenv("IDLE_KERNEL")) *at = host_memory.first_mismatch(data, bytes, seed);
    return 0;
}
