//! What a check needs of a device, and why it is skipped otherwise.

use ur_api::ext;
use ur_api::ur::DeviceInfo;

use crate::memory::Kind;
use crate::ur::Device;

#[derive(Clone, Copy)]
pub enum Need {
    DeviceUsm,
    HostUsm,
    SharedUsm,
    Kernels,
}

impl Need {
    /// Why the device does not meet it.
    pub fn lack(self, device: &Device) -> Option<String> {
        let (is_met, lack) = match self {
            Self::DeviceUsm => (device.offers(Kind::Device), "the device has no USM"),
            Self::HostUsm => (device.offers(Kind::Pinned), "the device has no host USM"),
            Self::SharedUsm => {
                let access = device.value::<u32>(DeviceInfo::USM_SINGLE_SHARED_SUPPORT);
                (
                    access.is_ok_and(|flags| flags != 0),
                    "the device has no shared USM",
                )
            }
            Self::Kernels => match device.remark(ext::DEVICE_INFO_COMPILER_DIAGNOSIS) {
                Some(why) => return Some(why),
                None => {
                    let versions = device.remark(DeviceInfo::IL_VERSION);
                    (
                        versions.is_some_and(|it| it.contains("SPIR-V")),
                        "the device takes no SPIR-V",
                    )
                }
            },
        };
        (!is_met).then(|| lack.into())
    }
}
