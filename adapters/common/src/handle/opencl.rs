//! Our objects as OpenCL's ICD loader expects them: a handle points at a dispatch table.
//!
//! Every object has a [`Face`] in its header, so an OpenCL handle costs nothing to make, and
//! shares the object's reference count.

use std::ffi::c_void;
use std::sync::Arc;

use ur_api::ur::NativeHandle;
use ur_api::{Error, Result};

use super::{Header, Object, Ref};

const MARK: u32 = u32::from_le_bytes(*b"FRcl");
/// A driver's device is a small number, and nothing is mapped this low.
const LOWEST_ADDRESS: NativeHandle = 1 << 16;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Face {
    /// The address of the dispatch table.
    dispatch: usize,
    /// Each of Ferrule's libraries has its own table, and libsycl may give one another's handle.
    mark: u32,
}

impl Face {
    pub fn new<Table>(table: &'static Table) -> Self {
        Self {
            dispatch: std::ptr::from_ref(table).expose_provenance(),
            mark: MARK,
        }
    }
}

pub fn handle<T: Object>(object: &Arc<T>) -> NativeHandle {
    Arc::as_ptr(object).expose_provenance() + Header::FACE
}

/// # Safety
/// `handle` is a small number, or a live object of any OpenCL implementation.
pub unsafe fn object<T: Object>(handle: NativeHandle) -> Result<Ref<T>> {
    // SAFETY: we read only past the small numbers, where our caller passes a live object, and none
    // is smaller than a face.
    let mark = || unsafe { (&raw const (*(handle as *const Face)).mark).read_unaligned() };
    if handle < LOWEST_ADDRESS || mark() != MARK {
        let message = format!("the native handle {handle:#x} is no {} of ours", T::NAME);
        return Err(Error::new(T::INVALID, message));
    }
    let header = (handle - Header::FACE) as *mut c_void;
    // SAFETY: the mark shows that the face lies in a header.
    unsafe { Ref::new(T::wrap(header), "the native handle") }
}
