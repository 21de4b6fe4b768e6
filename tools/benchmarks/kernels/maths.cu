// The twin of maths.cpp.
#include "bench.hpp"

using namespace bench;

constexpr size_t COUNT = SCALE * SCALE << 21;

template <class T> __host__ __device__ T mixture(T x) {
  return x < 0 ? std::tanh(x) + std::erf(x) * std::cos(x) : std::log1p(x) + std::atan(x) * std::exp2(-x);
}

__global__ void mix(const float *x, float *y) { y[thread_id()] = mixture(x[thread_id()]); }

int main() {
  Array<float> x(COUNT, -3, 3), y(COUNT);
  time([&] { mix<<<blocks(COUNT), BLOCK>>>(x.device, y.device); });
  return verify(y, [&](size_t i) { return mixture<double>(x[i]); }, 1e-5, 17);
}
