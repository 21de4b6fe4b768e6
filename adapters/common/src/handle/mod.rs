//! A handle is the address of an `Arc`'s contents, which begin with a [`Header`].

pub mod callback;
pub mod ledger;
pub mod opencl;
pub mod process;

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

use ferrule_trace::log;
use ur_api::ur::Status;
use ur_api::{Error, Result, ensure};

use opencl::Face;

#[repr(C)]
pub struct Header {
    /// Every loader dispatches through a handle's first word, the address of the adapter's tables.
    tables: usize,
    tag: AtomicU64,
    face: Face,
    /// The references that the program holds. Each also counts in the `Arc`.
    references: AtomicU32,
}

/// Something that the program holds by handle.
///
/// # Safety
/// The type is `repr(C)` and begins with a [`Header`] made for it, and its tag is its own.
pub unsafe trait Object: Sized + Send + Sync + 'static {
    type Handle: Copy;
    const NAME: &str;
    const TAG: u64;
    /// The result for a handle of another kind.
    const INVALID: Status;

    fn header(&self) -> &Header;
    fn wrap(pointer: *mut c_void) -> Self::Handle;
    fn unwrap(handle: Self::Handle) -> *mut c_void;

    /// The handle, with no new reference.
    fn handle(self: &Arc<Self>) -> Self::Handle {
        if ledger::is_on() {
            ledger::given(self, true);
        }
        Self::wrap(Arc::as_ptr(self).cast_mut().cast())
    }

    /// The handle, with a reference that the program must release.
    fn into_handle(self: Arc<Self>) -> Self::Handle {
        self.header().references.fetch_add(1, Relaxed);
        if ledger::is_on() {
            ledger::given(&self, false);
        }
        Self::wrap(Arc::into_raw(self).cast_mut().cast())
    }

    fn references(&self) -> u32 {
        self.header().references.load(Relaxed)
    }
}

/// Implements [`Object`] for a `repr(C)` type whose first field is `header`.
macro_rules! object {
    ($type:ident, $handle:ident, $tag:literal, $invalid:ident) => {
        const _: () = assert!(std::mem::offset_of!($type, header) == 0);

        // SAFETY: the header is first, as just asserted, and each use gives its own tag.
        unsafe impl $crate::handle::Object for $type {
            type Handle = ur_api::ur::$handle;
            const NAME: &str = stringify!($type);
            const TAG: u64 = u64::from_le_bytes(*$tag);
            const INVALID: ur_api::ur::Status = ur_api::ur::Status::$invalid;

            fn header(&self) -> &$crate::handle::Header {
                &self.header
            }

            fn wrap(pointer: *mut std::ffi::c_void) -> Self::Handle {
                ur_api::ur::$handle(pointer)
            }

            fn unwrap(handle: Self::Handle) -> *mut std::ffi::c_void {
                handle.0
            }
        }
    };
}
pub(crate) use object;

impl Header {
    /// How far an object's OpenCL handle lies past its own.
    pub const FACE: usize = std::mem::offset_of!(Self, face);
    /// The tag of what the [`ledger`] knows to be released.
    const RELEASED: u64 = u64::from_le_bytes(*b"FRnomore");

    pub fn new<T: Object>(tables: &'static [usize], face: Face) -> Self {
        Self::at::<T>(tables.as_ptr().expose_provenance(), face)
    }

    fn at<T: Object>(tables: usize, face: Face) -> Self {
        Self {
            tables,
            tag: AtomicU64::new(T::TAG),
            face,
            references: AtomicU32::new(0),
        }
    }

    /// The header of a new object in the same adapter.
    pub fn child<T: Object>(&self) -> Self {
        Self::at::<T>(self.tables, self.face)
    }

    fn set_tag(&self, tag: u64) {
        self.tag.store(tag, Relaxed);
    }

    /// Whether the program has a reference to this, another object of that adapter.
    fn is_held_child_of(&self, adapter: &Self) -> bool {
        let is_child = self.tables == adapter.tables && !ptr::eq(self, adapter);
        is_child && self.references.load(Relaxed) != 0
    }
}

impl Drop for Header {
    fn drop(&mut self) {
        if ledger::is_on() {
            ledger::destroyed(self);
        }
    }
}

/// An object that the caller has lent for one call.
pub struct Ref<T>(ManuallyDrop<Arc<T>>);

impl<T: Object> Ref<T> {
    /// # Safety
    /// `handle` is null or a live handle, of any kind and any adapter.
    pub unsafe fn new(handle: T::Handle, name: &str) -> Result<Self> {
        let pointer = T::unwrap(handle);
        ensure!(!pointer.is_null(), INVALID_NULL_HANDLE, "{name} is null");
        // SAFETY: every adapter's objects hold at least two words.
        let tag = unsafe { (*pointer.cast::<Header>()).tag.load(Relaxed) };
        if tag != T::TAG {
            let message = match tag {
                Header::RELEASED => return Err(used_after_release(T::INVALID, name, pointer)),
                _ => format!("{name} ({pointer:p}) is no {} of this adapter", T::NAME),
            };
            return Err(Error::new(T::INVALID, message));
        }
        // SAFETY: the tag shows that it came from an `Arc<T>`, whose count we leave alone.
        Ok(Self(ManuallyDrop::new(unsafe {
            Arc::from_raw(pointer.cast())
        })))
    }

    pub fn share(&self) -> Arc<T> {
        Arc::clone(self)
    }

    pub fn retain(&self) {
        self.share().into_handle();
    }

    /// Gives up one of the program's references, and returns the object if that was the last.
    pub fn release(self) -> Result<Option<Arc<T>>> {
        let references = &self.header().references;
        let Ok(before) = references.fetch_update(AcqRel, Acquire, |n| n.checked_sub(1)) else {
            return Err(Error::new(
                T::INVALID,
                format!("the {} is already released", T::NAME),
            ));
        };
        let object = ManuallyDrop::into_inner(self.0);
        process::keep_if_closed(&object);
        if before == 1 && ledger::is_on() {
            ledger::released(&object);
        }
        Ok((before == 1).then_some(object))
    }
}

/// It is logged too, as programs seldom look at the result of a release.
#[cold]
fn used_after_release(status: Status, name: &str, handle: *mut c_void) -> Error {
    let message = format!("{name} ({handle:p}) is used after its release");
    log::error!("{message}");
    Error::new(status, message)
}

impl<T> Deref for Ref<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.0
    }
}
