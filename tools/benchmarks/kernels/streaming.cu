// The twin of streaming.cpp.
#include "bench.hpp"

using namespace bench;

constexpr size_t COUNT = SCALE << 24;

__global__ void triad(const float *a, const float *b, float *c) {
  const int i = thread_id();
  c[i] = a[i] + 3 * b[i];
}

int main() {
  Array<float> a(COUNT), b(COUNT), c(COUNT);
  time([&] { triad<<<blocks(COUNT), BLOCK>>>(a.device, b.device, c.device); });
  return verify(c, [&](size_t i) { return a[i] + 3 * b[i]; }, 1e-6);
}
