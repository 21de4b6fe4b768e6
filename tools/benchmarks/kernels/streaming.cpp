// Two reads and a write for each element, over a plain range.
#include "bench.hpp"

using namespace bench;

int main() {
  constexpr size_t COUNT = SCALE << 24;
  Array<float> a(COUNT), b(COUNT), c(COUNT);
  time([&] {
    queue.parallel_for(COUNT, [a = a.device, b = b.device, c = c.device](sycl::id<1> i) { c[i] = a[i] + 3 * b[i]; });
  });
  return verify(c, [&](size_t i) { return a[i] + 3 * b[i]; }, 1e-6);
}
