// A dot product through `sycl::reduction`.
#include "bench.hpp"

using namespace bench;

int main() {
  constexpr size_t COUNT = SCALE << 23;
  Array<double> a(COUNT), b(COUNT), total(1);
  time([&] {
    auto sum = sycl::reduction(total.device, sycl::plus<>(), sycl::property::reduction::initialize_to_identity());
    queue.parallel_for(sycl::range(COUNT), sum, [a = a.device, b = b.device](sycl::id<1> i, auto &sum) { sum += a[i] * b[i]; });
  });
  return verify(total, [&](size_t) { return std::inner_product(a.host.begin(), a.host.end(), b.host.begin(), 0.0); }, 1e-9);
}
