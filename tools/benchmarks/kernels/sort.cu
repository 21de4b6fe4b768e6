// The twin of sort.cpp.
#include "bench.hpp"

using namespace bench;

constexpr int COUNT = SCALE << 19;

__global__ void exchange(int *keys, int run, int distance) {
  const int me = thread_id(), partner = me ^ distance;
  if (partner < me) return;
  const int low = keys[me], high = keys[partner];
  if ((low > high) == !(me & run)) keys[me] = high, keys[partner] = low;
}

int main() {
  Array<int> unsorted(COUNT, 1, 1e9), keys(COUNT);
  time([&] {
    cudaMemcpyAsync(keys.device, unsorted.device, COUNT * sizeof(int), cudaMemcpyDefault);
    for (int run = 2; run <= COUNT; run *= 2)
      for (int distance = run / 2; distance > 0; distance /= 2) exchange<<<blocks(COUNT), BLOCK>>>(keys.device, run, distance);
  });
  std::sort(unsorted.host.begin(), unsorted.host.end());
  return verify(keys, [&](size_t i) { return unsorted[i]; });
}
