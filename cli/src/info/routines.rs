//! What runs a device's products, transforms and factorisations.

use std::fmt;

use serde::Serialize;
use ur_api::ext;

use crate::ur;

#[derive(Serialize)]
pub struct Routines {
    /// None where the device has no such kernel.
    products: Option<String>,
    transforms: Option<String>,
    factorisations: Option<String>,
    /// Why some have no library, and what to install.
    diagnoses: Vec<String>,
    /// dpnp has oneMKL for a CPU, and nothing is to be gained there.
    #[serde(skip)]
    is_gpu: bool,
}

impl Routines {
    pub fn of(device: &ur::Device) -> Option<Self> {
        let diagnoses = device.text(ext::DEVICE_INFO_ROUTINES_DIAGNOSIS).ok()?;
        Some(Self {
            products: device.remark(ext::DEVICE_INFO_PRODUCTS),
            transforms: device.remark(ext::DEVICE_INFO_TRANSFORMS),
            factorisations: device.remark(ext::DEVICE_INFO_FACTORISATIONS),
            diagnoses: diagnoses.lines().map(str::to_owned).collect(),
            is_gpu: device.kind == ur_api::ur::DeviceType::GPU,
        })
    }
}

impl fmt::Display for Routines {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let otherwise = match self.is_gpu {
            true => "none; dpnp's are copied to the host",
            false => "none; dpnp uses oneMKL",
        };
        for (family, route) in [
            ("products", &self.products),
            ("transforms", &self.transforms),
            ("factorisations", &self.factorisations),
        ] {
            let route = route.as_deref().unwrap_or(otherwise);
            writeln!(f, "    {family:<14} {route}")?;
        }
        let mut causes = self.diagnoses.iter().filter(|_| self.is_gpu);
        causes.try_for_each(|cause| writeln!(f, "    slower route   {cause}"))
    }
}
