// What the programs share: seeded data, the timing and the check. run.py builds and compares them.
#pragma once

#include <sycl/sycl.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

namespace bench {

inline sycl::queue queue{sycl::property::queue::in_order()};

// An array on the device, and the host's copy of it as of the last transfer.
template <class T> struct Array {
  std::vector<T> host;
  T *const device;

  // Its values are spread evenly from `low` to `high`.
  Array(size_t count, double low = 1, double high = 2) : host(count), device(sycl::malloc_device<T>(count, queue)) {
    static std::minstd_rand random;
    std::uniform_real_distribution<double> spread(low, high);
    for (T &value : host) value = T(spread(random));
    queue.copy(host.data(), device, count).wait();
  }
  ~Array() { sycl::free(device, queue); }

  const std::vector<T> &download() {
    queue.copy(device, host.data(), host.size()).wait();
    return host;
  }
  T operator[](size_t index) const { return host[index]; }
};

// Whole groups that cover `count` work-items, as a program for a GPU would launch them.
inline sycl::nd_range<1> covering(size_t count, size_t group = 256) { return {(count + group - 1) / group * group, group}; }

// Prints the milliseconds of the first pass, which builds its kernels, and the median of the others.
template <class Pass> void time(Pass pass) {
  std::vector<double> times;
  for (double total = 0; times.size() < 4 || total < 500; total += times.size() > 1 ? times.back() : 0) {
    const auto began = std::chrono::steady_clock::now();
    pass();
    queue.wait();
    times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began).count());
  }
  std::sort(times.begin() + 1, times.end());
  std::printf("%f %f\n", times[0], times[(times.size() + 1) / 2]);
}

// Checks every `stride`-th value, within a tolerance that is relative from 1 up. Gives the exit code.
template <class T, class Expected> int verify(Array<T> &array, Expected expected, double tolerance = 0, size_t stride = 1) {
  const std::vector<T> &values = array.download();
  for (size_t i = 0; i < values.size(); i += stride) {
    const double wanted = expected(i);
    if (std::abs(values[i] - wanted) <= tolerance * std::max(1.0, std::abs(wanted))) continue;
    std::fprintf(stderr, "value %zu is %.9g, not %.9g\n", i, double(values[i]), wanted);
    return 1;
  }
  return 0;
}

} // namespace bench
