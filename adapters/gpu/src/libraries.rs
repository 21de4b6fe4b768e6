//! The vendor's libraries, called with their device current.

use std::sync::Arc;

use ur_api::backend::{Libraries, Plan, Routine};
use ur_api::routines::Family;
use ur_api::{Result, error};

use crate::{Driver, Gpu, Routines};

pub fn routines<D: Driver>(driver: &D) -> Result<&dyn Routines<D::Stream>> {
    (driver.routines()).ok_or_else(|| error!(UNSUPPORTED_FEATURE, "the driver has no libraries"))
}

impl<D: Driver> Libraries for Gpu<D> {
    fn identify(&self, family: Family) -> Result<String> {
        routines(&self.shared.driver)?.identify(family)
    }

    fn start(&self, family: Family) -> Result<()> {
        self.shared.with(|driver| routines(driver)?.start(family))
    }

    fn plan(&self, routine: &Routine) -> Result<Option<Arc<dyn Plan>>> {
        self.shared.with(|driver| routines(driver)?.plan(routine))
    }
}
