#pragma once

#include <sycl/sycl.hpp>

// The sum of 1..n. Defined in libtriangle.so, for the host and for the device.
SYCL_EXTERNAL int triangle(int n);
