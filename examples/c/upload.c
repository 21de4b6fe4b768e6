/* Sends ordinary, misaligned memory to each adapter's first device and back.
 *
 *   cc upload.c $(pkg-config --cflags --libs ferrule) -o upload
 */
#include <ferrule_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 1 << 20, MOST_ADAPTERS = 16 };

#define CHECK(call)                                                                                \
  do {                                                                                             \
    ur_result_t result = (call);                                                                   \
    if (result != UR_RESULT_SUCCESS) {                                                             \
      fprintf(stderr, "%s failed with %d\n", #call, result);                                       \
      exit(EXIT_FAILURE);                                                                          \
    }                                                                                              \
  } while (0)

static bool round_trip(ur_device_handle_t device) {
  static unsigned char sent[SIZE + 1], received[SIZE + 1];
  for (size_t i = 0; i <= SIZE; i++) {
    sent[i] = i % 251 + 1;
    received[i] = 0;
  }

  ur_context_handle_t context;
  ur_queue_handle_t queue;
  void *memory;
  CHECK(urContextCreate(1, &device, NULL, &context));
  CHECK(urQueueCreate(context, device, NULL, &queue));
  CHECK(urUSMDeviceAlloc(context, device, NULL, NULL, SIZE, &memory));

  CHECK(urEnqueueUSMMemcpy(queue, false, memory, sent + 1, SIZE, 0, NULL, NULL));
  CHECK(urEnqueueUSMMemcpy(queue, true, received + 1, memory, SIZE, 0, NULL, NULL));

  CHECK(urUSMFree(context, memory));
  CHECK(urQueueRelease(queue));
  CHECK(urContextRelease(context));
  return memcmp(sent + 1, received + 1, SIZE) == 0;
}

int main(void) {
  ur_adapter_handle_t adapters[MOST_ADAPTERS];
  uint32_t count;
  bool passed = true;
  CHECK(urLoaderInit(0, NULL));
  CHECK(urAdapterGet(MOST_ADAPTERS, adapters, &count));

  for (uint32_t i = 0; i < count && i < MOST_ADAPTERS; i++) {
    char name[256];
    ur_platform_handle_t platform;
    ur_device_handle_t device;
    uint32_t platforms;
    CHECK(urAdapterGetInfo(adapters[i], FERRULE_ADAPTER_INFO_NAME, sizeof name, name, NULL));
    CHECK(urPlatformGet(adapters[i], 1, &platform, &platforms));
    if (platforms == 0) {
      printf("%s: no device\n", name);
    } else {
      CHECK(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
      bool same = round_trip(device);
      printf("%s: %s\n", name, same ? "ok" : "wrong bytes");
      passed &= same;
      CHECK(urDeviceRelease(device));
    }
    CHECK(urAdapterRelease(adapters[i]));
  }

  CHECK(urLoaderTearDown());
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
