// What the compiler makes of ordinary C++: odd integers, hierarchical kernels and large tables.
#include <complex>
#include <sycl/ext/oneapi/work_group_static.hpp>

#include "check.hpp"

namespace experimental = sycl::ext::oneapi::experimental;

struct Fields {
  unsigned low : 12, high : 12;
  unsigned char tag;
};

struct [[gnu::packed]] WideFields {
  unsigned long long first : 60, second : 30;
};

// These are loaded as integers of 24 and 96 bits.
void bit_fields(sycl::queue &queue) {
  auto narrow = check::shared<Fields>(queue, 1);
  auto wide = check::shared<WideFields>(queue, 1);
  narrow[0] = {1, 2, 3}, wide[0] = {1ull << 59 | 5, 7};
  queue.single_task([p = narrow.get(), w = wide.get()] { p->high += 8, w->second += w->first; }).wait();
  CHECK(narrow[0].low == 1 && narrow[0].high == 10 && narrow[0].tag == 3);
  CHECK(wide[0].first == (1ull << 59 | 5) && wide[0].second == 12);
}

// The optimiser replaces each loop with a formula that needs one bit more than its sum.
void closed_forms(sycl::queue &queue) {
  auto shared = check::shared<unsigned long long>(queue, 3);
  shared[0] = 100'000;
  queue.single_task([out = shared.get()] {
    unsigned sum = 0;
    unsigned long long squares = 0;
    for (unsigned i = 0, n = out[0]; i < n; ++i) sum += i;
    for (unsigned long long i = 0, n = out[0]; i < n; ++i) squares += i * i;
    out[1] = sum, out[2] = squares;
  }).wait();
  CHECK_EQ(shared[1], 4'999'950'000ull % (1ull << 32));
  CHECK_EQ(shared[2], 333'328'333'350'000ull);
}

void hierarchical(sycl::queue &queue) {
  auto shared = check::shared<int>(queue, 256);
  queue.submit([out = shared.get()](sycl::handler &commands) {
    commands.parallel_for_work_group(sycl::range<1>{4}, sycl::range<1>{64}, [=](sycl::group<1> group) {
      int tile[64];
      group.parallel_for_work_item([&](sycl::h_item<1> item) { tile[item.get_local_id(0)] = item.get_global_id(0); });
      group.parallel_for_work_item(
          [&](sycl::h_item<1> item) { out[item.get_global_id(0)] = tile[63 - item.get_local_id(0)]; });
    });
  }).wait();
  CHECK_EACH(shared, 256, int(i ^ 63));
}

experimental::work_group_static<int[64]> tile;

void static_local_memory(sycl::queue &queue) {
  auto shared = check::shared<int>(queue, 256);
  queue.parallel_for(sycl::nd_range<1>{256, 64}, [out = shared.get()](sycl::nd_item<1> item) {
    tile[item.get_local_id(0)] = item.get_global_id(0);
    sycl::group_barrier(item.get_group());
    out[item.get_global_id(0)] = tile[63 - item.get_local_id(0)];
  }).wait();
  CHECK_EACH(shared, 256, int(i ^ 63));
}

constexpr unsigned entry(unsigned at) { return at * at % 251; }

// It is too long for one instruction.
constexpr auto table = [] {
  struct { unsigned char entries[65536]; } table{};
  for (unsigned at = 0; at < 65536; at += 4) table.entries[at + 3] = entry(at + 3);
  return table;
}();

void large_table(sycl::queue &queue) {
  auto shared = check::shared<unsigned>(queue, 65536);
  queue.parallel_for(65536, [out = shared.get()](sycl::id<1> i) { out[i] = table.entries[i]; }).wait();
  CHECK_EACH(shared, 65536, i % 4 == 3 ? entry(i) : 0);
}

void standard_library(sycl::queue &queue) {
  auto shared = check::shared<std::complex<float>>(queue, 2);
  shared[0] = {0, 2};
  queue.single_task([z = shared.get()] { z[1] = std::exp(z[0]) * z[0] / std::sqrt(z[0]); }).wait();
  CHECK(std::abs(shared[1] - std::exp(shared[0]) * std::sqrt(shared[0])) < 1e-5f);
}

int main() {
  sycl::queue queue = check::queue();
  bit_fields(queue);
  closed_forms(queue);
  hierarchical(queue);
  static_local_memory(queue);
  large_table(queue);
  standard_library(queue);
  return check::result();
}
