// A bitonic sort, with a launch for each step.
#include "bench.hpp"

using namespace bench;

int main() {
  constexpr int COUNT = SCALE << 19;
  Array<int> unsorted(COUNT, 1, 1e9), keys(COUNT);
  time([&] {
    queue.copy(unsorted.device, keys.device, COUNT);
    for (int run = 2; run <= COUNT; run *= 2)
      for (int distance = run / 2; distance > 0; distance /= 2)
        queue.parallel_for(covering(COUNT), [=, keys = keys.device](sycl::nd_item<1> item) {
          const int me = item.get_global_id(0), partner = me ^ distance;
          if (partner < me) return;
          const int low = keys[me], high = keys[partner];
          if ((low > high) == !(me & run)) keys[me] = high, keys[partner] = low;
        });
  });
  std::sort(unsorted.host.begin(), unsorted.host.end());
  return verify(keys, [&](size_t i) { return unsorted[i]; });
}
