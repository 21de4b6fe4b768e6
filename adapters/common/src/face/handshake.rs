//! Tells a loader's oneAPI release from the addresses that it passes to the table getters.
//!
//! All releases claim API 0.12. But Intel's loaders keep an adapter's tables in one structure, and
//! ask for the first table first, so the distance to each later one shows the layout.

use std::cell::Cell;

use parking_lot::Mutex;
use ur_api::layouts::{CURRENT, LAYOUTS, Layout};
use ur_api::{Result, bail};

use super::table::Slot;

const FIRST_GETTER: &str = "urGetAdapterProcAddrTable";
/// What Ferrule's loader puts after each table, which it keeps apart from the others.
const OUR_LOADERS_MARK: Slot = Slot::MAX;
/// No structure of tables is as large as this, in bytes.
const FAR: usize = 1024 * size_of::<Slot>();

/// A handle points at tables of one layout, so a library serves one release in a process.
static SERVED: Mutex<Served> = Mutex::new(Served::Nobody);

#[derive(Clone, Copy)]
enum Served {
    Nobody,
    Layout(&'static Layout),
    /// The only loader that has asked was refused.
    Refused,
}

/// How far the loader on this thread has come.
#[derive(Clone, Copy)]
enum Progress {
    /// It has the first table, which is the same in all releases, at this address.
    Begun(usize),
    Chosen {
        start: usize,
        layout: &'static Layout,
        /// Whether no other loader was served before it.
        is_alone: bool,
    },
    /// Its tables are not in one structure, so it is none of Intel's.
    Apart,
    Refused,
}

thread_local! {
    static PROGRESS: Cell<Progress> = const { Cell::new(Progress::Apart) };
}

/// The layout in which to fill `table`.
///
/// # Safety
/// If this is the first getter, one word after its table is readable.
pub unsafe fn layout_for(getter: &str, table: *const Slot) -> Result<&'static Layout> {
    if getter == FIRST_GETTER {
        // SAFETY: the caller's contract. Another table follows in Intel's loaders, and the mark in ours.
        let next = unsafe { table.add(CURRENT.tables[0].1.len()).read_unaligned() };
        PROGRESS.set(match next {
            OUR_LOADERS_MARK => Progress::Apart,
            _ => Progress::Begun(table.addr()),
        });
        return Ok(CURRENT);
    }
    let fits = |layout: &Layout, start: usize| {
        let slots = layout.slots_of(getter);
        slots.is_some_and(|slots| start + slots.start * size_of::<Slot>() == table.addr())
    };
    // A refusal is final, so every early return leaves this.
    let progress = PROGRESS.replace(Progress::Refused);
    let (progress, layout) = match progress {
        Progress::Begun(start) if (1..FAR).contains(&start.abs_diff(table.addr())) => {
            // Only a caller that asks in another order than Intel's can fit several.
            let layout = LAYOUTS.iter().rfind(|layout| fits(layout, start));
            let layout = layout.ok_or_else(unknown_release)?;
            let is_alone = serve(layout)?;
            (
                Progress::Chosen {
                    start,
                    layout,
                    is_alone,
                },
                layout,
            )
        }
        Progress::Chosen { start, layout, .. } if fits(layout, start) => (progress, layout),
        Progress::Chosen { is_alone, .. } => {
            if is_alone {
                *SERVED.lock() = Served::Nobody;
            }
            return Err(unknown_release());
        }
        Progress::Begun(_) | Progress::Apart => {
            serve(CURRENT)?;
            (Progress::Apart, CURRENT)
        }
        Progress::Refused => return Err(unknown_release()),
    };
    PROGRESS.set(progress);
    Ok(layout)
}

/// The layout for handles, or `None` if the loader has been refused. A loader with one adapter may
/// go on to call it all the same.
pub fn served_layout() -> Option<&'static Layout> {
    let mut served = SERVED.lock();
    match *served {
        Served::Layout(layout) => Some(layout),
        Served::Refused => None,
        // The adapter is linked in, and no getter is called.
        Served::Nobody => {
            *served = Served::Layout(CURRENT);
            Some(CURRENT)
        }
    }
}

/// Notes that a loader is refused, and says why.
pub fn unknown_release() -> ur_api::Error {
    let mut served = SERVED.lock();
    if matches!(*served, Served::Nobody) {
        *served = Served::Refused;
    }
    ur_api::error!(
        UNSUPPORTED_VERSION,
        "this program's oneAPI runtime is of an unknown release; Ferrule's adapters work with oneAPI {}",
        ur_api::layouts::releases()
    )
}

/// Returns whether no loader was served before.
fn serve(layout: &'static Layout) -> Result<bool> {
    let mut served = SERVED.lock();
    match *served {
        Served::Layout(earlier) if earlier.release == layout.release => Ok(false),
        Served::Layout(earlier) => bail!(
            UNSUPPORTED_VERSION,
            "an adapter cannot serve a loader of oneAPI {} in a process where it serves one of {}",
            layout.release,
            earlier.release
        ),
        Served::Nobody | Served::Refused => {
            *served = Served::Layout(layout);
            Ok(true)
        }
    }
}
