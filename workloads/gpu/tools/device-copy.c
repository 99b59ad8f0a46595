/* device-copy BYTES: prints the MB/s of a copy within one GPU and one process, the median of many.
 * As in pingpong, the host's clock runs until the copy has ended, and each byte counts once. */
#include <time.h>

#include "check.h"

#define COPIES 21

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int ascending(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

int main(int count, char **words)
{
    size_t size = count == 2 ? strtoull(words[1], NULL, 10) : 0;
    if (size == 0) {
        fputs("usage: device-copy BYTES\n", stderr);
        return 2;
    }
    void *from, *to;
    check(cudaMalloc(&from, size));
    check(cudaMalloc(&to, size));
    check(cudaMemset(from, 1, size));

    double seconds[COPIES];
    for (int copy = 0; copy < COPIES; copy++) {
        double start = now();
        check(cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, 0));
        check(cudaStreamSynchronize(0));
        seconds[copy] = now() - start;
    }
    qsort(seconds, COPIES, sizeof *seconds, ascending);
    printf("%.1f\n", size / seconds[COPIES / 2] / 1e6);
    return 0;
}
