// A long polynomial, behind a check that few work-items fail.
#include "bench.hpp"

using namespace bench;

int main() {
  constexpr int COUNT = SCALE * 1'000'003, DEGREE = 256;
  Array<float> x(COUNT, -0.9, 0.9), y(COUNT), terms(DEGREE);
  const auto polynomial = [](const float *terms, float x) {
    float sum = 0;
    for (int k = 0; k < DEGREE; ++k) sum = sum * x + terms[k];
    return sum;
  };
  time([&] {
    queue.parallel_for(covering(COUNT), [=, x = x.device, y = y.device, terms = terms.device](sycl::nd_item<1> item) {
      const int i = item.get_global_id(0);
      if (i >= COUNT) return;
      y[i] = polynomial(terms, x[i]);
    });
  });
  return verify(y, [&](size_t i) { return polynomial(terms.host.data(), x[i]); }, 1e-5, 22 * SCALE);
}
