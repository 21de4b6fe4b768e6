// A fixed number of work-items steps through an array.
#include "bench.hpp"

using namespace bench;

int main() {
  constexpr int COUNT = SCALE * 10'000'019;
  Array<float> x(COUNT), y(COUNT);
  time([&] {
    queue.parallel_for(covering(SCALE << 15), [x = x.device, y = y.device](sycl::nd_item<1> item) {
      for (int i = item.get_global_id(0); i < COUNT; i += item.get_global_range(0)) y[i] = x[i] * x[i] + 1;
    });
  });
  return verify(y, [&](size_t i) { return x[i] * x[i] + 1; }, 1e-6);
}
