// A false `assert` in a kernel prints its message on standard error, and stops the program.
// aborts: failed_assert.cpp
// aborts: Assertion `values[i] != 5` failed
#include <cassert>

#include "check.hpp"

int main() {
  sycl::queue queue = check::queue();
  auto shared = check::shared<int>(queue, 64);
  int *values = shared.get();
  auto kernel = [=](sycl::id<1> i) { assert(values[i] != 5); };
  queue.parallel_for(64, kernel).wait();
  values[40] = 5;
  // The program is stopped even if it would swallow an error.
  try {
    queue.parallel_for(64, kernel).wait_and_throw();
  } catch (const sycl::exception &error) {
    std::cerr << error.what() << '\n';
  }
  return EXIT_FAILURE;
}
