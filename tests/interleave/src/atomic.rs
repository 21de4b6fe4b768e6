//! Atomics before whose every use another thread may run. Weak orderings are not modelled.

use std::ops::Deref;
use std::sync::atomic;

macro_rules! atomics {
    ($($name:ident($value:ty))*) => {$(
        #[derive(Default)]
        pub struct $name(atomic::$name);

        impl $name {
            pub const fn new(value: $value) -> Self {
                Self(atomic::$name::new(value))
            }
        }

        impl Deref for $name {
            type Target = atomic::$name;

            fn deref(&self) -> &Self::Target {
                crate::switch();
                &self.0
            }
        }
    )*};
}

atomics!(AtomicBool(bool) AtomicU64(u64));
