// Several maths functions, on both sides of a branch that the data decides.
#include "bench.hpp"

using namespace bench;

template <class T> T mixture(T x) {
  return x < 0 ? sycl::tanh(x) + sycl::erf(x) * sycl::cos(x) : sycl::log1p(x) + sycl::atan(x) * sycl::exp2(-x);
}

int main() {
  constexpr size_t COUNT = SCALE * SCALE << 21;
  Array<float> x(COUNT, -3, 3), y(COUNT);
  time([&] { queue.parallel_for(COUNT, [x = x.device, y = y.device](sycl::id<1> i) { y[i] = mixture(x[i]); }); });
  return verify(y, [&](size_t i) { return mixture<double>(x[i]); }, 1e-5, 17);
}
