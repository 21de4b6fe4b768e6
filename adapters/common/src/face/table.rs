//! Fills all 241 slots. `urMemRetain` goes to `api::mem_retain`, and so on by name; a slot with
//! no such function refuses. The calls that other releases make otherwise go to [`super::adapted`].

use ur_api::layouts::Layout;
use ur_api::ur::{Status, Tables};
use ur_api::{Result, bail, for_each_adapted_call, for_each_slot};

use crate::api::args::{FromRaw, Ignored};
use crate::api::guard::guard;

/// The address of an entry point.
pub type Slot = usize;

macro_rules! refusal {
    ($function:ident $([$($name:ident)*])*) => {
        #[allow(dead_code, clippy::too_many_arguments)]
        fn $function($(_: refusal!(@ignored $($name)*)),*) -> Result<()> {
            bail!(UNSUPPORTED_FEATURE, "Ferrule does not implement it")
        }
    };
    (@ignored $($name:ident)*) => { Ignored };
}

/// A C function that converts its arguments and calls `$function`.
macro_rules! entry_point {
    ($call:ident $function:ident $([$($name:ident: $raw:ty),*])*) => {{
        #[allow(non_snake_case)]
        unsafe extern "C" fn $call($($($name: $raw),*),*) -> Status {
            // SAFETY: the caller keeps the specification's contract for each argument.
            guard(stringify!($call), || unsafe {
                $function($(FromRaw::from_raw(($($name),*), entry_point!(@name $($name)*))?),*)
            })
        }
        $call
    }};
    (@name $name:ident) => { stringify!($name) };
    (@name $length:ident $list:ident $($rest:ident)*) => { stringify!($list) };
}

macro_rules! slots {
    ($($call:ident $function:ident $table:ident.$slot:ident $([$($name:ident: $raw:ty),*])*;)*) => {
        $(refusal!($function $([$($name)*])*);)*

        pub fn tables() -> Tables {
            // Whatever `api` defines hides the refusal of the same name.
            use crate::api::*;

            let mut tables = Tables::default();
            $(tables.$table.$slot = Some(entry_point!($call $function $([$($name: $raw),*])*));)*
            tables
        }

        fn current_slot(tables: &Tables, call: &str) -> Option<Slot> {
            match call {
                $(stringify!($call) => tables.$table.$slot.map(|function| function as Slot),)*
                _ => None,
            }
        }
    };
}

macro_rules! adapted_slots {
    ($($call:ident $function:ident $([$($name:ident: $raw:ty),*])*;)*) => {
        $(refusal!($function $([$($name)*])*);)*

        fn adapted_slot(function: &str) -> Option<Slot> {
            use super::adapted::*;

            let entry_point = match function {
                $(stringify!($function) => {
                    entry_point!($call $function $([$($name: $raw),*])*) as *const ()
                })*
                _ => return None,
            };
            Some(entry_point as Slot)
        }
    };
}

for_each_slot!(slots);
for_each_adapted_call!(adapted_slots);

// In the C calling convention the caller removes the arguments, so this fits any list of them.
// A function that may be inlined has an address for each copy, and tables would then differ.
#[inline(never)]
extern "C" fn unused() -> Status {
    Status::UNSUPPORTED_FEATURE
}

/// Every slot of `tables`, as a release lays them out.
pub fn laid_out(tables: &Tables, layout: &'static Layout) -> impl Iterator<Item = Slot> {
    layout.functions().map(|call| {
        let slot = match layout.adapted.iter().find(|(adapted, _)| *adapted == call) {
            Some((_, function)) => adapted_slot(function),
            None if call.is_empty() => Some(unused as *const () as Slot),
            None => current_slot(tables, call),
        };
        slot.unwrap_or_default()
    })
}

#[cfg(test)]
mod tests {
    use ur_api::layouts::{CURRENT, LAYOUTS};

    use super::*;

    #[test]
    fn no_layout_has_a_null_slot() {
        for layout in LAYOUTS {
            let tables = tables();
            let mut slots = laid_out(&tables, layout).zip(layout.functions());
            assert_eq!(slots.find(|(slot, _)| *slot == 0), None);
        }
    }

    #[test]
    fn the_current_layout_is_that_of_the_tables() {
        let tables = tables();
        // SAFETY: the tables are 241 nullable function pointers, as `transmute` checks by size.
        let slots = unsafe { std::mem::transmute::<Tables, [Slot; 241]>(tables) };
        assert_eq!(Vec::from_iter(laid_out(&tables, CURRENT)), slots);
    }
}
