// The twin of grid_stride.cpp.
#include "bench.hpp"

using namespace bench;

constexpr int COUNT = SCALE * 10'000'019;

__global__ void square(const float *x, float *y) {
  for (int i = thread_id(); i < COUNT; i += gridDim.x * blockDim.x) y[i] = x[i] * x[i] + 1;
}

int main() {
  Array<float> x(COUNT), y(COUNT);
  time([&] { square<<<blocks(SCALE << 15), BLOCK>>>(x.device, y.device); });
  return verify(y, [&](size_t i) { return x[i] * x[i] + 1; }, 1e-6);
}
