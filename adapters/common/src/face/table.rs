//! Fills all 241 slots. `urMemRetain` goes to `api::mem_retain`, and so on by name; a slot with
//! no such function refuses.

use ur_api::ur::{Status, Tables};
use ur_api::{Result, bail, for_each_slot};

use crate::api::args::{FromRaw, Ignored};
use crate::api::guard::guard;

macro_rules! slots {
    ($($call:ident $function:ident $table:ident.$slot:ident $([$($name:ident: $raw:ty),*])*;)*) => {
        $(
            #[allow(dead_code, clippy::too_many_arguments)]
            fn $function($(_: slots!(@ignored $($name)*)),*) -> Result<()> {
                bail!(UNSUPPORTED_FEATURE, "Ferrule does not implement it")
            }
        )*

        #[allow(non_snake_case)]
        pub fn tables() -> Tables {
            // Whatever `api` defines hides the refusal of the same name.
            use crate::api::*;

            let mut tables = Tables::default();
            $(
                unsafe extern "C" fn $call($($($name: $raw),*),*) -> Status {
                    // SAFETY: the caller keeps the specification's contract for each argument.
                    guard(stringify!($call), || unsafe {
                        $function($(FromRaw::from_raw(($($name),*), slots!(@name $($name)*))?),*)
                    })
                }
                tables.$table.$slot = Some($call);
            )*
            tables
        }
    };
    (@ignored $($name:ident)*) => { Ignored };
    (@name $name:ident) => { stringify!($name) };
    (@name $length:ident $list:ident $($rest:ident)*) => { stringify!($list) };
}

for_each_slot!(slots);
