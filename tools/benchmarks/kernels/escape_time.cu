// The twin of escape_time.cpp.
#include "bench.hpp"

using namespace bench;

constexpr int SIDE = SCALE * 1024, LIMIT = 256;

// Each rounding is spelt out, since the count depends on the last bit.
__host__ __device__ int steps(int pixel) {
  const float re = (pixel % SIDE - 3 * SIDE / 4) * (3.0f / SIDE), im = (pixel / SIDE - SIDE / 2) * (3.0f / SIDE);
  int count = 0;
  for (float x = 0, y = 0; count < LIMIT && fmaf(x, x, y * y) < 4; ++count) {
    const float next = fmaf(x, x, fmaf(-y, y, re));
    y = fmaf(2 * x, y, im), x = next;
  }
  return count;
}

__global__ void draw(int *counts) { counts[thread_id()] = steps(thread_id()); }

int main() {
  Array<int> counts(SIDE * SIDE);
  time([&] { draw<<<blocks(SIDE * SIDE), BLOCK>>>(counts.device); });
  return verify(counts, steps, 0, 6 * SCALE * SCALE + 1);
}
