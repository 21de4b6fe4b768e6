// A product of matrices, through tiles in local memory.
#include "bench.hpp"

using namespace bench;

int main() {
  constexpr int SIDE = SCALE * 512, TILE = 16;
  Array<float> a(SIDE * SIDE), b(SIDE * SIDE), c(SIDE * SIDE);
  time([&] {
    queue.submit([&](sycl::handler &handler) {
      sycl::local_accessor<float> left(TILE * TILE, handler), right(TILE * TILE, handler);
      const sycl::nd_range<2> range({SIDE, SIDE}, {TILE, TILE});
      handler.parallel_for(range, [left, right, a = a.device, b = b.device, c = c.device](sycl::nd_item<2> item) {
        const int row = item.get_global_id(0), column = item.get_global_id(1), y = item.get_local_id(0), x = item.get_local_id(1);
        float sum = 0;
        for (int start = 0; start < SIDE; start += TILE) {
          left[y * TILE + x] = a[row * SIDE + start + x];
          right[y * TILE + x] = b[(start + y) * SIDE + column];
          sycl::group_barrier(item.get_group());
          for (int k = 0; k < TILE; ++k) sum += left[y * TILE + k] * right[k * TILE + x];
          sycl::group_barrier(item.get_group());
        }
        c[row * SIDE + column] = sum;
      });
    });
  });
  const auto element = [&](size_t at) {
    double sum = 0;
    for (int k = 0; k < SIDE; ++k) sum += a[at / SIDE * SIDE + k] * b[k * SIDE + at % SIDE];
    return sum;
  };
  return verify(c, element, 1e-5, 7 * SCALE * SCALE * SCALE + 2);
}
