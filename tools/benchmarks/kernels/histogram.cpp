// Each group counts in local memory, and then adds to the totals.
#include "bench.hpp"

using namespace bench;

template <sycl::memory_scope Scope> using Counter = sycl::atomic_ref<int, sycl::memory_order::relaxed, Scope>;

int main() {
  constexpr int COUNT = SCALE * SCALE << 22, BINS = 256;
  Array<uint8_t> bytes(COUNT, 0, BINS);
  Array<int> totals(BINS);
  time([&] {
    queue.fill(totals.device, 0, BINS);
    queue.submit([&](sycl::handler &handler) {
      sycl::local_accessor<int> counts(BINS, handler);
      handler.parallel_for(covering(SCALE << 16, BINS), [counts, bytes = bytes.device, totals = totals.device](sycl::nd_item<1> item) {
        const int me = item.get_local_id(0);
        counts[me] = 0;
        sycl::group_barrier(item.get_group());
        for (int i = item.get_global_id(0); i < COUNT; i += item.get_global_range(0))
          Counter<sycl::memory_scope::work_group>{counts[bytes[i]]} += 1;
        sycl::group_barrier(item.get_group());
        Counter<sycl::memory_scope::device>{totals[me]} += counts[me];
      });
    });
  });
  std::vector<int> counts(BINS);
  for (uint8_t byte : bytes.host) ++counts[byte];
  return verify(totals, [&](size_t bin) { return counts[bin]; });
}
