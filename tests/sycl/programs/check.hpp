// What the programs share. A failed check is printed and counted, and the program goes on.
#pragma once

#include <cstdlib>
#include <iostream>
#include <memory>
#include <sycl/sycl.hpp>
#include <type_traits>

#define CHECK(condition) check::that(bool(condition), #condition, __FILE__, __LINE__)
#define CHECK_EQ(actual, expected) check::equal(actual, expected, #actual, __FILE__, __LINE__)
// Compares `values[i]` with `expected`, an expression in `i`, and prints the first that differs.
#define CHECK_EACH(values, count, expected) \
  check::each(values, count, [&]([[maybe_unused]] size_t i) { return expected; }, #values, __FILE__, __LINE__)

namespace check {

inline int failures = 0;

inline std::ostream &fail(const char *file, int line) {
  ++failures;
  return std::cerr << file << ':' << line << ": ";
}

// Characters are shown as numbers.
template <class T> auto shown(const T &value) {
  if constexpr (std::is_integral_v<T>) {
    return +value;
  } else {
    return value;
  }
}

inline void that(bool holds, const char *text, const char *file, int line) {
  if (!holds) fail(file, line) << text << " is false\n";
}

template <class A, class B>
void equal(const A &actual, const B &expected, const char *text, const char *file, int line) {
  if (!(actual == expected)) {
    fail(file, line) << text << " is " << shown(actual) << ", not " << shown(expected) << '\n';
  }
}

template <class Values, class Expected>
void each(const Values &values, size_t count, Expected expected, const char *text, const char *file, int line) {
  for (size_t i = 0; i < count; ++i) {
    if (!(values[i] == expected(i))) {
      fail(file, line) << text << '[' << i << "] is " << shown(values[i]) << ", not " << shown(expected(i)) << '\n';
      return;
    }
  }
}

// A queue on the default device, which ONEAPI_DEVICE_SELECTOR chooses. Its name goes into the report.
inline sycl::queue queue(const sycl::property_list &properties = {}) {
  sycl::queue queue{sycl::default_selector_v, properties};
  std::cout << "device: " << queue.get_device().get_platform().get_info<sycl::info::platform::name>() << std::endl;
  return queue;
}

// Shared USM that starts as zeroes, and is freed at the end of the scope. Kernels capture `.get()`.
template <class T> auto shared(sycl::queue &queue, size_t count) {
  auto free = [queue](T *memory) { sycl::free(memory, queue); };
  std::unique_ptr<T[], decltype(free)> memory{sycl::malloc_shared<T>(count, queue), free};
  if (!memory) throw std::bad_alloc();
  std::uninitialized_value_construct_n(memory.get(), count);
  return memory;
}

// What `main` returns.
inline int result() { return failures ? EXIT_FAILURE : EXIT_SUCCESS; }

// Vulkan promises less than the other drivers: see docs/reference/vulkan.md.
inline bool is_on_vulkan(const sycl::queue &queue) {
  return queue.get_device().get_platform().get_info<sycl::info::platform::name>() == "Ferrule vulkan";
}

} // namespace check
