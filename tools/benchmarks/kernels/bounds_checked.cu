// The twin of bounds_checked.cpp.
#include "bench.hpp"

using namespace bench;

constexpr int COUNT = SCALE * 1'000'003, DEGREE = 256;

__host__ __device__ float polynomial(const float *terms, float x) {
  float sum = 0;
  for (int k = 0; k < DEGREE; ++k) sum = sum * x + terms[k];
  return sum;
}

__global__ void evaluate(const float *x, float *y, const float *terms) {
  const int i = thread_id();
  if (i < COUNT) y[i] = polynomial(terms, x[i]);
}

int main() {
  Array<float> x(COUNT, -0.9, 0.9), y(COUNT), terms(DEGREE);
  time([&] { evaluate<<<blocks(COUNT), BLOCK>>>(x.device, y.device, terms.device); });
  return verify(y, [&](size_t i) { return polynomial(terms.host.data(), x[i]); }, 1e-5, 22 * SCALE);
}
