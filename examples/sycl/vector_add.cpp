// Adds two vectors on the default SYCL device, and checks the sum. Nothing here knows of Ferrule.
#include <iostream>
#include <sycl/sycl.hpp>

int main() {
  constexpr int count = 1 << 20;
  sycl::queue queue;
  int *a = sycl::malloc_shared<int>(count, queue);
  int *b = sycl::malloc_shared<int>(count, queue);
  int *sum = sycl::malloc_shared<int>(count, queue);
  for (int i = 0; i < count; ++i) {
    a[i] = i;
    b[i] = 2 * i;
  }

  queue.parallel_for(count, [=](sycl::id<1> i) { sum[i] = a[i] + b[i]; }).wait();

  int wrong = 0;
  for (int i = 0; i < count; ++i) wrong += sum[i] != 3 * i;
  sycl::device device = queue.get_device();
  std::cout << count - wrong << " of " << count << " sums are right, on "
            << device.get_info<sycl::info::device::name>() << " ("
            << device.get_platform().get_info<sycl::info::platform::name>() << ")\n";

  for (int *vector : {a, b, sum}) sycl::free(vector, queue);
  return wrong != 0;
}
