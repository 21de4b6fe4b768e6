//! The shapes that the generated C types take.

use crate::ur::StructureType;

/// An enumeration or a set of flags. C may pass any integer as one.
pub trait Enumerated: Copy + std::fmt::Debug {
    /// Whether the specification defines this value.
    fn is_known(self) -> bool;
}

/// A structure that begins with `stype` and `pNext`.
pub trait Structure: Copy {
    const TYPE: StructureType;
}

macro_rules! handle {
    ($name:ident) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub *mut std::ffi::c_void);

        impl $name {
            pub const NULL: Self = Self(std::ptr::null_mut());

            pub fn is_null(self) -> bool {
                self.0.is_null()
            }
        }

        // SAFETY: a handle is only a name; every use of it is an `unsafe` call.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}
    };
}

macro_rules! enumeration {
    ($name:ident: $($constant:ident = $value:literal,)*) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub u32);

        impl $name {
            $(pub const $constant: Self = Self($value);)*

            /// Every value that the specification defines.
            pub const KNOWN: &[Self] = &[$(Self::$constant),*];

            #[allow(unreachable_patterns, reason = "a few values have two names")]
            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some(stringify!($constant)),)*
                    _ => None,
                }
            }
        }

        impl $crate::macros::Enumerated for $name {
            fn is_known(self) -> bool {
                self.name().is_some()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(name),
                    None => write!(f, "{:#x}", self.0),
                }
            }
        }
    };
}

macro_rules! flags {
    ($name:ident: $($constant:ident = $value:literal,)*) => {
        bitflags::bitflags! {
            #[repr(transparent)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct $name: u32 {
                $(const $constant = $value;)*
            }
        }

        impl $crate::macros::Enumerated for $name {
            fn is_known(self) -> bool {
                Self::all().contains(self)
            }
        }
    };
}

macro_rules! structure {
    ($name:ident) => {
        impl Default for $name {
            fn default() -> Self {
                // SAFETY: it holds only numbers and raw pointers, for which zero is valid.
                unsafe { std::mem::zeroed() }
            }
        }
    };
    ($name:ident, $tag:ident) => {
        impl Default for $name {
            fn default() -> Self {
                Self {
                    stype: StructureType::$tag,
                    // SAFETY: it holds only numbers and raw pointers, for which zero is valid.
                    ..unsafe { std::mem::zeroed() }
                }
            }
        }

        impl $crate::macros::Structure for $name {
            const TYPE: StructureType = StructureType::$tag;
        }
    };
}

pub(crate) use {enumeration, flags, handle, structure};
