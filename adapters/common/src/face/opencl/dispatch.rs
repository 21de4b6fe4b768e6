//! The ICD dispatch table. Slots are numbered as in `cl_icd_dispatch` of `CL/cl_icd.h`.

use std::ptr;

use super::calls::{self, Code, INVALID_OPERATION, put};
use super::info;
use crate::api::Sampler;
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::event::Event;
use crate::object::mem::Mem;
use crate::object::program::{Kernel, Program};
use crate::object::queue::Queue;

/// OpenCL 3.0 has 149, and the rest are for later versions.
const SLOTS: usize = 192;

#[repr(C)]
pub struct Table([*const (); SLOTS]);

// SAFETY: it holds only the addresses of functions.
unsafe impl Sync for Table {}

macro_rules! table {
    ($($($slot:literal)* => $function:expr,)*) => {{
        let mut table = [refuse as *const (); SLOTS];
        $({
            let function = $function as *const ();
            $(table[$slot] = function;)*
        })*
        Table(table)
    }};
}

/// Refuses a call that returns an object, and whose code goes to the argument after these.
macro_rules! no_object {
    ($($argument:ident)*) => {{
        unsafe extern "C" fn no_object($($argument: usize,)* code: *mut Code) -> usize {
            let _ = ($($argument,)*);
            // SAFETY: OpenCL's callers pass null, or somewhere to write.
            unsafe { put(code, INVALID_OPERATION) };
            0
        }
        no_object
    }};
}

pub static TABLE: Table = table! {
    1 => info::platform,
    3 => info::device,
    6 => calls::retain::<Context>,
    7 => calls::release::<Context>,
    8 => info::context,
    10 => calls::retain::<Queue>,
    11 => calls::release::<Queue>,
    12 => info::queue,
    17 => calls::retain::<Mem>,
    18 => calls::release::<Mem>,
    20 => info::mem,
    23 => calls::retain::<Sampler>,
    24 => calls::release::<Sampler>,
    26 => calls::create_program_with_source,
    28 => calls::retain::<Program>,
    29 => calls::release::<Program>,
    30 => calls::build_program,
    32 => info::program,
    33 => info::build,
    34 => calls::create_kernel,
    36 => calls::retain::<Kernel>,
    37 => calls::release::<Kernel>,
    39 => info::kernel,
    41 => calls::wait_for_events,
    42 => info::event,
    43 => calls::retain::<Event>,
    44 => calls::release::<Event>,
    46 => calls::flush,
    47 => calls::finish,
    90 94 => calls::retain::<Device>,
    91 95 => calls::release::<Device>,
    138 => calls::create_program_with_il,

    // The two that look up an extension's function, and `clSVMAlloc`.
    65 107 126 => nothing,
    84 137 => no_object!(a),
    92 133 => no_object!(a b),
    9 66 69 76 110 122 123 => no_object!(a b c),
    5 14 22 77 78 82 97 111 112 => no_object!(a b c d),
    4 67 68 96 108 113 119 124 146 => no_object!(a b c d e),
    27 147 => no_object!(a b c d e f),
    15 => no_object!(a b c d e f g),
    99 => no_object!(a b c d e f g h),
    16 56 => no_object!(a b c d e f g h i),
    57 => no_object!(a b c d e f g h i j k),
};

// In the C calling convention the caller removes the arguments, so these two fit any list of them.
extern "C" fn refuse() -> Code {
    INVALID_OPERATION
}

extern "C" fn nothing() -> *const () {
    ptr::null()
}
