// The twin of n_body.cpp.
#include "bench.hpp"

using namespace bench;

constexpr int BODIES = SCALE * 6000;

template <class T> __host__ __device__ T pull(const float *places, int body) {
  T x = 0, y = 0, z = 0;
  for (int other = 0; other < BODIES; ++other) {
    const float *to = places + 4 * other, *from = places + 4 * body;
    const T dx = to[0] - from[0], dy = to[1] - from[1], dz = to[2] - from[2];
    const T inverse = rsqrt(dx * dx + dy * dy + dz * dz + T(0.01f)), share = to[3] * inverse * inverse * inverse;
    x += dx * share, y += dy * share, z += dz * share;
  }
  return std::sqrt(x * x + y * y + z * z);
}

__global__ void attract(const float *places, float *pulls) {
  const int body = thread_id();
  if (body < BODIES) pulls[body] = pull<float>(places, body);
}

int main() {
  Array<float> places(4 * BODIES), pulls(BODIES);
  time([&] { attract<<<blocks(BODIES), BLOCK>>>(places.device, pulls.device); });
  return verify(pulls, [&](size_t body) { return pull<double>(places.host.data(), body); }, 1e-3, 7 * SCALE * SCALE);
}
