/* Prints the first GPU's architecture and its driver's CUDA version, such as `sm_90 13.0`. */
#include "check.h"

int main(void)
{
    int major, minor, driver;
    check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0));
    check(cudaDriverGetVersion(&driver));
    printf("sm_%d%d %d.%d\n", major, minor, driver / 1000, driver % 1000 / 10);
    return 0;
}
