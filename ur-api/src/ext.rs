//! Ferrule's own info queries. `include/ferrule_ext.h` gives them to C, and documents each.

use crate::ur::{AdapterInfo, DeviceInfo};

pub const ADAPTER_INFO_NAME: AdapterInfo = AdapterInfo(0x4652_0000);
pub const ADAPTER_INFO_DIAGNOSIS: AdapterInfo = AdapterInfo(0x4652_0001);

/// Between our loader and our adapters, and not in the header: asking switches validation on.
#[doc(hidden)]
pub const ADAPTER_INFO_VALIDATE: AdapterInfo = AdapterInfo(0x4652_8000);
/// Likewise: asking has the adapter list its leaks, though the program may still hold it.
#[doc(hidden)]
pub const ADAPTER_INFO_LIST_LEAKS: AdapterInfo = AdapterInfo(0x4652_8001);

pub const DEVICE_INFO_HOST_PTR_ALIGNMENT: DeviceInfo = DeviceInfo(0x4652_0000);
pub const DEVICE_INFO_HOST_PTR_STAGING: DeviceInfo = DeviceInfo(0x4652_0001);
pub const DEVICE_INFO_HOST_PTR_WRITE_BACK: DeviceInfo = DeviceInfo(0x4652_0002);
pub const DEVICE_INFO_COMPILER: DeviceInfo = DeviceInfo(0x4652_0003);
pub const DEVICE_INFO_COMPILER_DIAGNOSIS: DeviceInfo = DeviceInfo(0x4652_0004);
pub const DEVICE_INFO_PRODUCTS: DeviceInfo = DeviceInfo(0x4652_0005);
pub const DEVICE_INFO_TRANSFORMS: DeviceInfo = DeviceInfo(0x4652_0006);
pub const DEVICE_INFO_FACTORISATIONS: DeviceInfo = DeviceInfo(0x4652_0007);
pub const DEVICE_INFO_ROUTINES_DIAGNOSIS: DeviceInfo = DeviceInfo(0x4652_0008);
pub const DEVICE_INFO_TUNING: DeviceInfo = DeviceInfo(0x4652_0009);

pub const DEVICE_INFO_SHADOWS_MADE: DeviceInfo = DeviceInfo(0x4652_0100);
pub const DEVICE_INFO_WRITE_BACKS: DeviceInfo = DeviceInfo(0x4652_0101);
pub const DEVICE_INFO_BYTES_WRITTEN_BACK: DeviceInfo = DeviceInfo(0x4652_0102);
pub const DEVICE_INFO_BYTES_STAGED: DeviceInfo = DeviceInfo(0x4652_0103);
pub const DEVICE_INFO_STAGING_BYTES_PINNED: DeviceInfo = DeviceInfo(0x4652_0104);
pub const DEVICE_INFO_BLOCKS_HELD: DeviceInfo = DeviceInfo(0x4652_0105);
pub const DEVICE_INFO_BYTES_IN_USE: DeviceInfo = DeviceInfo(0x4652_0106);
