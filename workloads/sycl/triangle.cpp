#include "triangle.hpp"

SYCL_EXTERNAL int triangle(int n) {
  int sum = 0;
  for (int i = 1; i <= n; ++i) sum += i;
  return sum;
}
