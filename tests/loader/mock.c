/* Someone else's adapter, as small as it can be. The test writes abi.h from our own types, so this
 * builds without Intel's headers.
 *
 * PLATFORMS lists {backend, type, devices}. Each device splits in two, twice over, and is named
 * after its place: "1.0" is the first half of device 1. The other macros each add one fault. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"

#ifndef PLATFORMS
#define PLATFORMS {OPENCL, CPU, 1}
#endif
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct object {
  void **tables;
  uint32_t kind; /* A platform's backend, or a device's type. */
  uint32_t count;
  struct object *children;
  char name[16];
} object;

static void *tables[SLOTS];
static object adapter;
static int references;

static void add_children(object *parent, uint32_t count, uint32_t kind) {
  parent->count = count;
  parent->children = calloc(count, sizeof(object));
  for (uint32_t i = 0; i < count; i++) {
    parent->children[i] = (object){.tables = tables, .kind = kind};
    sprintf(parent->children[i].name, "%.3s%s%u", parent->name, *parent->name ? "." : "", i);
  }
}

static void split(object *parent, int levels) {
  for (uint32_t i = 0; levels && i < parent->count; i++) {
    add_children(&parent->children[i], 2, parent->children[i].kind);
    split(&parent->children[i], levels - 1);
  }
}

static int list(object *parent, uint32_t room, object **items, uint32_t *total) {
  for (uint32_t i = 0; i < room && i < parent->count; i++)
    items[i] = &parent->children[i];
  if (total)
    *total = parent->count;
  return SUCCESS;
}

static int answer(const void *data, size_t length, size_t room, void *value, size_t *size) {
  if (value && room < length)
    return INVALID_SIZE;
  if (value)
    memcpy(value, data, length);
  if (size)
    *size = length;
  return SUCCESS;
}

int urAdapterGet(uint32_t room, object **adapters, uint32_t *total) {
#ifdef NEEDS_A_SYMBOL
  extern void absent_function(void);
  absent_function();
#endif
#ifdef DECLINES
  return UNINITIALIZED;
#endif
  if (room) {
    *adapters = &adapter;
    references++;
  }
  if (total)
    *total = 1;
  return SUCCESS;
}

int urAdapterRetain(object *) { return references++, SUCCESS; }
int urAdapterRelease(object *) { return references--, SUCCESS; }
int urAdapterGetInfo(object *, uint32_t, size_t, void *, size_t *) { return INVALID_ENUMERATION; }

int urPlatformGet(object *from, uint32_t room, object **platforms, uint32_t *total) {
  return list(from, room, platforms, total);
}

int urPlatformGetInfo(object *platform, uint32_t query, size_t room, void *value, size_t *size) {
  return query == PLATFORM_BACKEND ? answer(&platform->kind, 4, room, value, size)
                                   : INVALID_ENUMERATION;
}

int urDeviceGet(object *platform, uint32_t, uint32_t room, object **devices, uint32_t *total) {
  return list(platform, room, devices, total);
}

int urDevicePartition(object *device, void *, uint32_t room, object **parts, uint32_t *total) {
  references += room;
  return list(device, room, parts, total);
}

int urDeviceRetain(object *device) { return references += !!strchr(device->name, '.'), SUCCESS; }
int urDeviceRelease(object *device) { return references -= !!strchr(device->name, '.'), SUCCESS; }

int urDeviceGetInfo(object *device, uint32_t query, size_t room, void *value, size_t *size) {
  if (query == DEVICE_NAME)
    return answer(device->name, strlen(device->name) + 1, room, value, size);
#ifdef ANSWERS_ALL
  if (query != DEVICE_TYPE)
    return answer(&(uint64_t){0}, room && room < 8 ? room : 8, room, value, size);
#endif
  return query == DEVICE_TYPE ? answer(&device->kind, 4, room, value, size) : INVALID_ENUMERATION;
}

__attribute__((constructor)) static void start(void) {
#define FILL(function) tables[SLOT_##function] = function
#ifndef NULL_ADAPTER_GET
  FILL(urAdapterGet);
#endif
  FILL(urAdapterRetain), FILL(urAdapterRelease), FILL(urAdapterGetInfo);
  FILL(urPlatformGet), FILL(urPlatformGetInfo), FILL(urDeviceGet), FILL(urDeviceGetInfo);
  FILL(urDevicePartition), FILL(urDeviceRetain), FILL(urDeviceRelease);

  const struct { uint32_t backend, type, devices; } platforms[] = {PLATFORMS};
  adapter.tables = tables;
  add_children(&adapter, COUNT(platforms), 0);
  for (size_t i = 0; i < COUNT(platforms); i++) {
    object *platform = &adapter.children[i];
    *platform = (object){.tables = tables, .kind = platforms[i].backend};
    add_children(platform, platforms[i].devices, platforms[i].type);
    split(platform, 2);
  }
}

/* A reference that the loader kept, or released twice, fails the program that loaded us. */
__attribute__((destructor)) static void finish(void) {
  if (references) {
    fprintf(stderr, "mock: %d references are left\n", references);
    abort();
  }
}

static int get_table(const char *getter, void **table, size_t first, size_t slots) {
  (void)getter;
#ifdef ABORTS_IN_GETTERS
  abort();
#endif
#ifdef FAILING_GETTER
  if (!strcmp(getter, FAILING_GETTER))
    return UNSUPPORTED_VERSION;
#endif
#ifdef LONGER_TABLE
  if (!strcmp(getter, LONGER_TABLE))
    memset(table + slots, 0, 5 * sizeof *table);
#endif
  memcpy(table, tables + first, slots * sizeof *table);
  return SUCCESS;
}

/* A getter is taken away by defining its name as another. */
#define GETTER(name, first, slots) \
  int name(uint32_t, void **table) { return get_table(#name, table, first, slots); }
TABLES(GETTER)
