/* Ferrule's additions to the Unified Runtime: enumerators for urAdapterGetInfo and urDeviceGetInfo. */
#ifndef FERRULE_EXT_H
#define FERRULE_EXT_H

#include <stdbool.h>
#include <unified-runtime/ur_api.h>

/* char[]: the adapter's name in adapters.toml, such as "cuda". */
#define FERRULE_ADAPTER_INFO_NAME ((ur_adapter_info_t)0x46520000)
/* char[]: why the adapter has no device, or left one out. Empty when all is well. */
#define FERRULE_ADAPTER_INFO_DIAGNOSIS ((ur_adapter_info_t)0x46520001)

typedef enum ferrule_owner_t {
  FERRULE_OWNER_RUNTIME = 0,
  FERRULE_OWNER_ADAPTER = 1,
  FERRULE_OWNER_FORCE_UINT32 = 0x7fffffff
} ferrule_owner_t;

/* size_t: the alignment in bytes at which the device uses host memory in place. */
#define FERRULE_DEVICE_INFO_HOST_PTR_ALIGNMENT ((ur_device_info_t)0x46520000)
/* ferrule_owner_t: who makes the aligned copy of a pointer that misses that alignment. */
#define FERRULE_DEVICE_INFO_HOST_PTR_STAGING ((ur_device_info_t)0x46520001)
/* ferrule_owner_t: who brings changed bytes back to the pointer that a buffer was created with. */
#define FERRULE_DEVICE_INFO_HOST_PTR_WRITE_BACK ((ur_device_info_t)0x46520002)
/* char[]: the path of the compiler that builds SPIR-V kernels for the device. Empty if it has none. */
#define FERRULE_DEVICE_INFO_COMPILER ((ur_device_info_t)0x46520003)
/* char[]: why it has none, and what to install. Empty when all is well. */
#define FERRULE_DEVICE_INFO_COMPILER_DIAGNOSIS ((ur_device_info_t)0x46520004)
/* char[]: what runs each kernel of ferrule_routines.h, such as "cuBLAS 13.1". Empty if nothing does. */
#define FERRULE_DEVICE_INFO_PRODUCTS ((ur_device_info_t)0x46520005)
#define FERRULE_DEVICE_INFO_TRANSFORMS ((ur_device_info_t)0x46520006)
#define FERRULE_DEVICE_INFO_FACTORISATIONS ((ur_device_info_t)0x46520007)
/* char[]: why some of them have no library, and what to install, a line for each cause. Empty when all is well. */
#define FERRULE_DEVICE_INFO_ROUTINES_DIAGNOSIS ((ur_device_info_t)0x46520008)
/* uint64_t[5]: the threads, chunk_kib, staging_mib, spin_us and pool_cache_mib in force, as in adapters.toml. */
#define FERRULE_DEVICE_INFO_TUNING ((ur_device_info_t)0x46520009)

/* Counters, each a uint64_t. A sub-device shares its parent's. */

/* Host-side copies made so far of USE_HOST_POINTER buffers. */
#define FERRULE_DEVICE_INFO_SHADOWS_MADE ((ur_device_info_t)0x46520100)
/* Maps and releases so far that brought changed bytes home to a host pointer. */
#define FERRULE_DEVICE_INFO_WRITE_BACKS ((ur_device_info_t)0x46520101)
/* The bytes that they brought home. */
#define FERRULE_DEVICE_INFO_BYTES_WRITTEN_BACK ((ur_device_info_t)0x46520102)
/* Bytes that have gone through the staging pipeline so far. */
#define FERRULE_DEVICE_INFO_BYTES_STAGED ((ur_device_info_t)0x46520103)
/* Bytes that the staging pipeline keeps pinned now. */
#define FERRULE_DEVICE_INFO_STAGING_BYTES_PINNED ((ur_device_info_t)0x46520104)
/* Allocations that the pools hold from the driver now. */
#define FERRULE_DEVICE_INFO_BLOCKS_HELD ((ur_device_info_t)0x46520105)
/* Bytes that the pools have handed to buffers and USM allocations now. */
#define FERRULE_DEVICE_INFO_BYTES_IN_USE ((ur_device_info_t)0x46520106)

#endif
