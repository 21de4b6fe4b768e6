// Each group adds its values in a tree, in local memory.
#include "bench.hpp"

using namespace bench;

int main() {
  constexpr int COUNT = SCALE << 23, GROUP = 256;
  Array<int> values(COUNT, 1, 1000), sums(COUNT / GROUP);
  time([&] {
    queue.submit([&](sycl::handler &handler) {
      sycl::local_accessor<int> tree(GROUP, handler);
      handler.parallel_for(covering(COUNT, GROUP), [tree, values = values.device, sums = sums.device](sycl::nd_item<1> item) {
        const int me = item.get_local_id(0);
        tree[me] = values[item.get_global_id(0)];
        for (int half = item.get_local_range(0) / 2; half > 0; half /= 2) {
          sycl::group_barrier(item.get_group());
          if (me < half) tree[me] += tree[me + half];
        }
        if (me == 0) sums[item.get_group(0)] = tree[0];
      });
    });
  });
  return verify(sums, [&](size_t i) { return std::accumulate(&values.host[i * GROUP], &values.host[i * GROUP] + GROUP, 0); });
}
