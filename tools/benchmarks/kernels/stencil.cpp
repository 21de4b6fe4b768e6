// Five points of a grid, whose border is left as it is.
#include "bench.hpp"

using namespace bench;

int main() {
  constexpr int SIDE = SCALE * 2048;
  Array<float> from(SIDE * SIDE), to(SIDE * SIDE);
  const auto mean = [](const float *grid, int at) { return (grid[at] + grid[at - 1] + grid[at + 1] + grid[at - SIDE] + grid[at + SIDE]) * 0.2f; };
  const auto is_inside = [](int x, int y) { return x > 0 && y > 0 && x < SIDE - 1 && y < SIDE - 1; };
  time([&] {
    queue.parallel_for(sycl::nd_range<2>({SIDE, SIDE}, {8, 32}), [=, from = from.device, to = to.device](sycl::nd_item<2> item) {
      const int y = item.get_global_id(0), x = item.get_global_id(1), at = y * SIDE + x;
      to[at] = is_inside(x, y) ? mean(from, at) : from[at];
    });
  });
  return verify(to, [&](int at) { return is_inside(at % SIDE, at / SIDE) ? mean(from.host.data(), at) : from[at]; }, 1e-6, 7);
}
