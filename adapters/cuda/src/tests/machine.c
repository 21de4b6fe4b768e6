// A driver of three GPUs, as far as the tests call it. The last has no concurrent managed access.
// The numbers are those of cuda.h. Each thread has a machine of its own.
#include <stddef.h>
#include <stdint.h>

enum { SUCCESS, INVALID_VALUE, INVALID_DEVICE = 101, INVALID_CONTEXT = 201 };
enum { HOST = 1, DEVICE = 2, MANAGED = 3 };
enum { WITHOUT_CONCURRENT_ACCESS = 2, USUAL_LOCAL = 48 << 10, MOST_LOCAL = 227 << 10, STATIC_LOCAL = 1024 };

// A context is its device's ordinal plus one.
static _Thread_local intptr_t current;
static _Thread_local int switches, dynamic_local = USUAL_LOCAL - STATIC_LOCAL;

int context_switches(void) { return switches; }

int cuDevicePrimaryCtxRetain(intptr_t *context, int device) { *context = device + 1; return SUCCESS; }
int cuCtxGetCurrent(intptr_t *context) { *context = current; return SUCCESS; }
int cuCtxSetCurrent(intptr_t context) { current = context; switches++; return SUCCESS; }

int cuDriverGetVersion(int *version) { *version = 12000; return SUCCESS; }
int cuDeviceGetName(char *name) { *name = 0; return SUCCESS; }
int cuDeviceGetPCIBusId(char *id) { *id = 0; return SUCCESS; }
int cuDeviceGetUuid_v2(uint64_t *uuid) { uuid[0] = uuid[1] = 0; return SUCCESS; }
int cuDeviceTotalMem_v2(size_t *size) { *size = 1 << 30; return SUCCESS; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    switch (attribute) {
    case 8: *value = USUAL_LOCAL; break;
    case 19: case 41: case 83: *value = 1; break; // Mapped host memory, unified addresses, managed memory.
    case 75: *value = 9; break;                   // The compute capability.
    case 89: *value = device != WITHOUT_CONCURRENT_ACCESS; break;
    case 97: *value = MOST_LOCAL; break;
    default: *value = 0;
    }
    return SUCCESS;
}

// No memory lies behind an address, which spells its kind and its context.
static int allocate(uint64_t *address, uint64_t kind) {
    *address = kind << 40 | current << 32;
    return current ? SUCCESS : INVALID_CONTEXT;
}
int cuMemAlloc_v2(uint64_t *address) { return allocate(address, DEVICE); }
int cuMemAllocManaged(uint64_t *address) { return allocate(address, MANAGED); }
int cuMemHostAlloc(uint64_t *address) { return allocate(address, HOST); }
int cuMemFree_v2(uint64_t address) { return address >> 40 == HOST ? INVALID_VALUE : SUCCESS; }
int cuMemFreeHost(uint64_t address) { return address >> 40 == HOST ? SUCCESS : INVALID_VALUE; }

int cuPointerGetAttributes(unsigned count, int *attributes, void **values, uint64_t address) {
    int kind = address >> 40;
    for (unsigned at = 0; at < count; at++) {
        switch (attributes[at]) {
        case 2: *(int *)values[at] = kind == MANAGED ? DEVICE : kind; break;
        case 3: *(uint64_t *)values[at] = address; break;
        case 8: *(int *)values[at] = kind == MANAGED; break;
        case 9: *(int *)values[at] = (int)(address >> 32 & 255) - 1; break;
        default: return INVALID_VALUE;
        }
    }
    return SUCCESS;
}

static int hint(uint64_t address, int device) {
    if (address >> 40 != MANAGED) return INVALID_VALUE;
    return device == WITHOUT_CONCURRENT_ACCESS ? INVALID_DEVICE : SUCCESS;
}
int cuMemPrefetchAsync(uint64_t address, size_t size, int device) { return hint(address, device); }
int cuMemAdvise(uint64_t address, size_t size, int advice, int device) { return hint(address, device); }

int cuCtxGetStreamPriorityRange(void) { return SUCCESS; }
int cuStreamCreateWithPriority(intptr_t *stream) { *stream = 1; return SUCCESS; }
int cuModuleLoadDataEx(intptr_t *module) { *module = 1; return SUCCESS; }
int cuModuleGetFunction(intptr_t *function) { *function = 1; return SUCCESS; }
int cuFuncGetAttribute(int *value, int attribute) { *value = attribute == 1 ? STATIC_LOCAL : 0; return SUCCESS; }

int cuFuncSetAttribute(void *function, int attribute, int value) {
    if (attribute != 8 || value > MOST_LOCAL - STATIC_LOCAL) return INVALID_VALUE;
    dynamic_local = value;
    return SUCCESS;
}

int cuLaunchKernel(void *function, int x, int y, int z, int width, int height, int depth, int local) {
    return local <= dynamic_local ? SUCCESS : INVALID_VALUE;
}
