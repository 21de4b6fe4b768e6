// The Mandelbrot set: a loop whose trip count differs from pixel to pixel.
#include "bench.hpp"

using namespace bench;

constexpr int SIDE = SCALE * 1024, LIMIT = 256;

// Each rounding is spelt out, since the count depends on the last bit.
static int steps(int pixel) {
  const float re = (pixel % SIDE - 3 * SIDE / 4) * (3.0f / SIDE), im = (pixel / SIDE - SIDE / 2) * (3.0f / SIDE);
  int count = 0;
  for (float x = 0, y = 0; count < LIMIT && sycl::fma(x, x, y * y) < 4; ++count) {
    const float next = sycl::fma(x, x, sycl::fma(-y, y, re));
    y = sycl::fma(2 * x, y, im), x = next;
  }
  return count;
}

int main() {
  Array<int> counts(SIDE * SIDE);
  time([&] { queue.parallel_for(SIDE * SIDE, [counts = counts.device](sycl::id<1> pixel) { counts[pixel] = steps(pixel); }); });
  return verify(counts, steps, 0, 6 * SCALE * SCALE + 1);
}
