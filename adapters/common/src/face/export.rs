//! Hands a table to a loader, laid out as that loader's release expects.

use std::ptr::NonNull;

use ferrule_trace::log;
use ur_api::error;
use ur_api::ur::{ApiVersion, Status, Tables};

use super::handshake::{layout_for, unknown_release};
use super::table::{Slot, laid_out};
use crate::api::guard::guard;

/// # Safety
/// `out` is null, or points to the table that `getter` fills in the loader's release. One word
/// after the `Adapter` table is readable.
pub unsafe fn export_table(
    getter: &str,
    version: ApiVersion,
    out: *mut Slot,
    tables: fn() -> &'static Tables,
) -> Status {
    guard("urGetProcAddrTable", || {
        let out =
            NonNull::new(out).ok_or_else(|| error!(INVALID_NULL_POINTER, "pDdiTable is null"))?;
        let layout = match version {
            // SAFETY: the same contract.
            ApiVersion::CURRENT => unsafe { layout_for(getter, out.as_ptr()) },
            _ => Err(unknown_release()),
        };
        // Loaders drop an adapter that refuses, and say nothing.
        let layout = layout.inspect_err(|refusal| log::error_once(refusal))?;
        let slots = layout.slots_of(getter).unwrap_or_default();
        let table = laid_out(tables(), layout).take(slots.end).skip(slots.start);
        for (index, slot) in table.enumerate() {
            // SAFETY: the loader has this layout, so its table has room for these slots.
            unsafe { out.add(index).write_unaligned(slot) };
        }
        Ok(())
    })
}
