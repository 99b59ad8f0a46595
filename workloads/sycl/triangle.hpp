#pragma once

#ifdef SYCL_LANGUAGE_VERSION
#include <sycl/sycl.hpp>
#else
#define SYCL_EXTERNAL
#endif

// The sum of 1..n. Defined in libtriangle.so, for the host and for the device.
SYCL_EXTERNAL int triangle(int n);
