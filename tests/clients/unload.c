/* Opens the loader that its argument names, uses it, and closes it, several times over. Each round
 * leaves Ferrule's threads alive, and they wake after the library has been closed. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unified-runtime/ur_api.h>

enum { SIZE = 4 << 20, ROUNDS = 5 };

#define UR(function, ...)                                                                          \
  do {                                                                                             \
    ur_result_t result = ((typeof(function) *)dlsym(loader, #function))(__VA_ARGS__);              \
    if (result != UR_RESULT_SUCCESS) {                                                             \
      fprintf(stderr, "%s gave %d\n", #function, result);                                          \
      exit(EXIT_FAILURE);                                                                          \
    }                                                                                              \
  } while (0)

static unsigned char sent[SIZE], received[SIZE];

static void round_trip(void *loader) {
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  ur_device_handle_t device;
  ur_context_handle_t context;
  ur_queue_handle_t queue;
  void *memory;
  UR(urLoaderInit, 0, NULL);
  UR(urAdapterGet, 1, &adapter, NULL);
  UR(urPlatformGet, adapter, 1, &platform, NULL);
  UR(urDeviceGet, platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL);
  UR(urContextCreate, 1, &device, NULL, &context);
  UR(urQueueCreate, context, device, NULL, &queue);
  UR(urUSMDeviceAlloc, context, device, NULL, NULL, SIZE, &memory);
  UR(urEnqueueUSMMemcpy, queue, false, memory, sent, SIZE, 0, NULL, NULL);
  UR(urEnqueueUSMMemcpy, queue, false, received, memory, SIZE, 0, NULL, NULL);
  UR(urQueueRelease, queue);
  UR(urUSMFree, context, memory);
  UR(urContextRelease, context);
  UR(urAdapterRelease, adapter);
  UR(urLoaderTearDown);
}

int main(int count, char **arguments) {
  for (int round = 1; round <= ROUNDS && count == 2; round++) {
    void *loader = dlopen(arguments[1], RTLD_NOW);
    if (!loader) {
      fprintf(stderr, "%s\n", dlerror());
      return EXIT_FAILURE;
    }
    memset(sent, round, SIZE);
    round_trip(loader);
    if (dlclose(loader) || memcmp(sent, received, SIZE))
      return EXIT_FAILURE;
    printf("%d ", round);
  }
  return EXIT_SUCCESS;
}
