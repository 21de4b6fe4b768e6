// Each group finds its running sums by doubling, in local memory.
#include "bench.hpp"

using namespace bench;

int main() {
  constexpr int COUNT = SCALE << 22, GROUP = 256;
  Array<int> values(COUNT, 1, 1000), sums(COUNT);
  time([&] {
    queue.submit([&](sycl::handler &handler) {
      sycl::local_accessor<int> partial(GROUP, handler);
      handler.parallel_for(covering(COUNT, GROUP), [partial, values = values.device, sums = sums.device](sycl::nd_item<1> item) {
        const int me = item.get_local_id(0), size = item.get_local_range(0);
        int sum = values[item.get_global_id(0)];
        for (int distance = 1; distance < size; distance *= 2) {
          partial[me] = sum;
          sycl::group_barrier(item.get_group());
          if (me >= distance) sum += partial[me - distance];
          sycl::group_barrier(item.get_group());
        }
        sums[item.get_global_id(0)] = sum;
      });
    });
  });
  for (auto group = values.host.begin(); group != values.host.end(); group += GROUP) std::partial_sum(group, group + GROUP, group);
  return verify(sums, [&](size_t i) { return values[i]; });
}
