// The pull of every body on every other.
#include "bench.hpp"

using namespace bench;

constexpr int BODIES = SCALE * 6000;

template <class T> T pull(const float *places, int body) {
  T x = 0, y = 0, z = 0;
  for (int other = 0; other < BODIES; ++other) {
    const float *to = places + 4 * other, *from = places + 4 * body;
    const T dx = to[0] - from[0], dy = to[1] - from[1], dz = to[2] - from[2];
    const T inverse = sycl::rsqrt(dx * dx + dy * dy + dz * dz + T(0.01f)), share = to[3] * inverse * inverse * inverse;
    x += dx * share, y += dy * share, z += dz * share;
  }
  return sycl::sqrt(x * x + y * y + z * z);
}

int main() {
  Array<float> places(4 * BODIES), pulls(BODIES);
  time([&] {
    queue.parallel_for(covering(BODIES), [places = places.device, pulls = pulls.device](sycl::nd_item<1> item) {
      const int body = item.get_global_id(0);
      if (body < BODIES) pulls[body] = pull<float>(places, body);
    });
  });
  return verify(pulls, [&](size_t body) { return pull<double>(places.host.data(), body); }, 1e-3, 7 * SCALE * SCALE);
}
