//! A vendor's libraries of products, transforms and factorisations.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use crate::Result;
use crate::routines::{Factorisation, Family, Product, Transform};

/// Without these, a device that has a [`Compiler`](super::Compiler) still has portable products.
pub trait Libraries {
    /// Loads the library, and gives its name and release. The error says what to install.
    fn identify(&self, family: Family) -> Result<String>;

    /// Readies the library for this device. It may be asked again.
    fn start(&self, family: Family) -> Result<()>;

    /// For a family that has started. None if the library cannot do this very routine.
    fn plan(&self, routine: &Routine) -> Result<Option<Arc<dyn Plan>>>;
}

/// A description that keeps the rules of `ferrule_routines.h`, and has something to write.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Routine {
    Product(Product),
    Transform(Transform),
    Factorisation(Factorisation),
}

/// How a library will do a routine. It is dropped only when its commands have ended.
pub trait Plan: Any + Debug + Send + Sync {
    /// The bytes of device memory that each command needs for itself.
    fn workspace(&self) -> usize {
        0
    }

    /// Whether submitting it may wait for the device. It is then submitted on a thread that may.
    fn blocks(&self) -> bool {
        false
    }
}

/// One run of a plan of this device.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub plan: &'a dyn Plan,
    /// The device address of each array, in the kernel's order, with its layout's offset added.
    /// It is 0 for one that is empty or left out.
    pub arrays: &'a [usize],
    /// Aligned to 256 bytes.
    pub workspace: usize,
}
