// What the programs share: seeded data, the timing and the check. run.py builds and compares them.
//
// Each SYCL program NAME.cpp has a twin, NAME.cu, with the same algorithm and groups.
// SCALE multiplies the size of each problem. It is 1 for a few cores, and 4 for a GPU.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#ifdef __CUDACC__
#include "device_cuda.hpp"
#else
#include "device_sycl.hpp"
#endif

namespace bench {

// An array on the device, and the host's copy of it as of the last transfer.
template <class T> struct Array {
  std::vector<T> host;
  T *const device;

  // Its values are spread evenly from `low` to `high`, and repeat after a long, prime period.
  Array(size_t count, double low = 1, double high = 2) : host(count), device(static_cast<T *>(allocate(count * sizeof(T)))) {
    constexpr size_t PERIOD = 1'000'003;
    static std::minstd_rand random;
    std::uniform_real_distribution<double> spread(low, high);
    for (size_t i = 0; i < count; ++i) host[i] = i < PERIOD ? T(spread(random)) : host[i - PERIOD];
    copy(device, host.data(), count * sizeof(T));
  }
  ~Array() { release(device); }

  const std::vector<T> &download() {
    copy(host.data(), device, host.size() * sizeof(T));
    return host;
  }
  T operator[](size_t index) const { return host[index]; }
};

// The mean time of a pass, when `count` of them are enqueued and then waited for.
template <class Pass> double milliseconds(Pass pass, int count) {
  const auto began = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i) pass();
  finish();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began).count() / count;
}

// Prints the milliseconds of the first pass, which builds its kernels, and of a steady one.
// That is the median over the later half of the time, in batches long enough to hide a wait.
template <class Pass> void time(Pass pass) {
  const double first = milliseconds(pass, 1);
  const int count = std::ceil(2 / milliseconds(pass, 1));
  std::vector<double> times;
  for (double total = 0; times.size() < 12 || total < 150 + 600 / SCALE; total += count * times.back()) times.push_back(milliseconds(pass, count));
  std::sort(times.begin() + times.size() / 2, times.end());
  std::printf("%f %f\n", first, times[times.size() * 3 / 4]);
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
