// Each group normalises the exponentials of one row.
#include "bench.hpp"

using namespace bench;

int main() {
  constexpr int ROWS = SCALE * 2048, WIDTH = 2000, GROUP = 128;
  Array<float> x(ROWS * WIDTH, -4, 4), y(ROWS * WIDTH);
  time([&] {
    queue.parallel_for(covering(ROWS * GROUP, GROUP), [x = x.device, y = y.device](sycl::nd_item<1> item) {
      const int row = item.get_group(0) * WIDTH, first = item.get_local_id(0);
      float top = -INFINITY, sum = 0;
      for (int i = first; i < WIDTH; i += GROUP) top = sycl::fmax(top, x[row + i]);
      top = sycl::reduce_over_group(item.get_group(), top, sycl::maximum<>());
      for (int i = first; i < WIDTH; i += GROUP) sum += sycl::exp(x[row + i] - top);
      sum = sycl::reduce_over_group(item.get_group(), sum, sycl::plus<>());
      for (int i = first; i < WIDTH; i += GROUP) y[row + i] = WIDTH * sycl::exp(x[row + i] - top) / sum;
    });
  });
  std::vector<double> sums(ROWS);
  for (int i = 0; i < ROWS * WIDTH; ++i) sums[i / WIDTH] += std::exp(x[i]);
  return verify(y, [&](size_t i) { return WIDTH * std::exp(x[i]) / sums[i / WIDTH]; }, 1e-5, 7);
}
