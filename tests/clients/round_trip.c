/* Moves misaligned host memory to every device and back, and checks each byte. It knows only
 * Intel's header, and the library path chooses the loader:
 *
 *   cc round_trip.c -I VENV/include DIST/lib/libur_loader.so.0 -o round_trip
 *   LD_LIBRARY_PATH=DIST/lib ./round_trip
 *   LD_LIBRARY_PATH=VENV/lib UR_ADAPTERS_FORCE_LOAD=DIST/lib/libur_adapter_cuda.so.0 ./round_trip
 *
 * It fails if there is no device. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unified-runtime/ur_api.h>

enum { PAGE = 4096, GUARD = 0xEE, MOST = 64 };

#define REQUIRE(condition, ...)                                                                    \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "line %d: ", __LINE__);                                                      \
      fprintf(stderr, __VA_ARGS__);                                                                \
      fputc('\n', stderr);                                                                         \
      exit(EXIT_FAILURE);                                                                          \
    }                                                                                              \
  } while (0)

#define UR(call)                                                                                   \
  do {                                                                                             \
    ur_result_t result = (call);                                                                   \
    REQUIRE(result == UR_RESULT_SUCCESS, "%s gave %d", #call, result);                             \
  } while (0)

typedef struct {
  ur_device_handle_t device;
  ur_context_handle_t context;
  ur_queue_handle_t queue;
} target;

/* `size` bytes that start `offset` past a page boundary, with guard bytes on both sides. */
typedef struct {
  unsigned char *block, *data;
  size_t length, size;
} range;

static range new_range(size_t offset, size_t size) {
  size_t length = (size / PAGE + 4) * PAGE;
  unsigned char *block = aligned_alloc(PAGE, length);
  REQUIRE(block, "out of memory");
  memset(block, GUARD, length);
  return (range){block, block + PAGE + offset, length, size};
}

static range random_range(size_t offset, size_t size) {
  range made = new_range(offset, size);
  uint64_t state = offset + size;
  for (size_t i = 0; i < size; i++) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    made.data[i] = state >> 56;
  }
  return made;
}

static void check_and_free(range got, range expected) {
  REQUIRE(!memcmp(got.data, expected.data, got.size), "%zu bytes came back wrong", got.size);
  memset(got.data, GUARD, got.size);
  for (size_t i = 0; i < got.length; i++)
    REQUIRE(got.block[i] == GUARD, "a guard byte changed, around %zu bytes", got.size);
  free(got.block);
  free(expected.block);
}

static void through_usm(target on, size_t offset, size_t size) {
  range sent = random_range(offset, size), received = new_range(offset + 2, size);
  void *memory;
  ur_event_handle_t uploaded;
  UR(urUSMDeviceAlloc(on.context, on.device, NULL, NULL, size, &memory));
  UR(urEnqueueUSMMemcpy(on.queue, false, memory, sent.data, size, 0, NULL, &uploaded));
  UR(urEnqueueUSMMemcpy(on.queue, true, received.data, memory, size, 1, &uploaded, NULL));
  UR(urEventRelease(uploaded));
  UR(urUSMFree(on.context, memory));
  check_and_free(received, sent);
}

/* The device changes the second half of a host-pointer buffer, and the release brings it home. */
static void through_a_buffer(target on, size_t offset, size_t size) {
  range host = random_range(offset, size), seen = new_range(offset, size);
  range expected = random_range(offset, size);
  ur_buffer_properties_t properties = {UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, NULL, host.data};
  ur_mem_flags_t flags = UR_MEM_FLAG_READ_WRITE | UR_MEM_FLAG_USE_HOST_POINTER;
  ur_mem_handle_t buffer;
  const unsigned char mark = 0x5A;
  const size_t half = size / 2;
  UR(urMemBufferCreate(on.context, flags, size, &properties, &buffer));
  UR(urEnqueueMemBufferRead(on.queue, buffer, true, 0, size, seen.data, 0, NULL, NULL));
  check_and_free(seen, random_range(offset, size));
  UR(urEnqueueMemBufferFill(on.queue, buffer, &mark, 1, half, size - half, 0, NULL, NULL));
  UR(urQueueFinish(on.queue));
  UR(urMemRelease(buffer));
  memset(expected.data + half, mark, size - half);
  check_and_free(host, expected);
}

static void try_device(ur_device_handle_t device) {
  const size_t offsets[] = {0, 1, 63}, sizes[] = {1, 4099, (20 << 20) + 3};
  target on = {.device = device};
  char name[256];
  UR(urDeviceGetInfo(device, UR_DEVICE_INFO_NAME, sizeof name, name, NULL));
  UR(urContextCreate(1, &device, NULL, &on.context));
  UR(urQueueCreate(on.context, device, NULL, &on.queue));
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 3; j++) {
      through_usm(on, offsets[i], sizes[j]);
      through_a_buffer(on, offsets[i], sizes[j]);
    }
  UR(urQueueRelease(on.queue));
  UR(urContextRelease(on.context));
  printf("ok: %s\n", name);
}

static uint32_t try_adapter(ur_adapter_handle_t adapter) {
  ur_platform_handle_t platforms[MOST];
  uint32_t platform_count = 0, tried = 0;
  UR(urPlatformGet(adapter, MOST, platforms, &platform_count));
  for (uint32_t i = 0; i < platform_count && i < MOST; i++) {
    ur_device_handle_t devices[MOST];
    uint32_t count = 0;
    UR(urDeviceGet(platforms[i], UR_DEVICE_TYPE_ALL, MOST, devices, &count));
    for (uint32_t j = 0; j < count && j < MOST; j++, tried++)
      try_device(devices[j]);
  }
  return tried;
}

int main(void) {
  Dl_info loader;
  REQUIRE(dladdr(dlsym(RTLD_NEXT, "urLoaderInit"), &loader), "the loader is not a library");
  printf("loader: %s\n", loader.dli_fname);

  ur_adapter_handle_t adapters[MOST];
  uint32_t count = 0, tried = 0;
  UR(urLoaderInit(0, NULL));
  UR(urAdapterGet(MOST, adapters, &count));
  for (uint32_t i = 0; i < count && i < MOST; i++) {
    tried += try_adapter(adapters[i]);
    UR(urAdapterRelease(adapters[i]));
  }
  UR(urLoaderTearDown());
  REQUIRE(tried, "there is no device");
  return EXIT_SUCCESS;
}
