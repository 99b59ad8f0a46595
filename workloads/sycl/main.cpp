// Runs a kernel that calls a device function of another binary, and checks every result.
#include <cstdio>
#include <sycl/sycl.hpp>
#include <vector>

#include "triangle.hpp"

int main() {
  constexpr int count = 1024;
  std::vector<int> results(count, -1);
  sycl::queue queue{sycl::cpu_selector_v};
  {
    sycl::buffer buffer{results};
    queue.submit([&](sycl::handler &handler) {
      sycl::accessor out{buffer, handler, sycl::write_only};
      handler.parallel_for(sycl::range<1>{count},
                           [=](sycl::id<1> n) { out[n] = triangle(static_cast<int>(n)); });
    });
    queue.wait_and_throw();
  }
  for (int n = 0; n < count; ++n) {
    if (results[n] != n * (n + 1) / 2) {
      std::fprintf(stderr, "triangle(%d) gave %d\n", n, results[n]);
      return 1;
    }
  }
  std::printf("%d results are right on %s\n", count,
              queue.get_device().get_info<sycl::info::device::name>().c_str());
}
