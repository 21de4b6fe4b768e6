//! Tells a loader's oneAPI release from the addresses that it passes to the table getters.
//!
//! All releases claim API 0.12. But Intel's loaders keep an adapter's tables in one structure, and
//! ask for the first table first, so the distance to each later one shows the layout.

use std::cell::RefCell;

use parking_lot::Mutex;
use ur_api::layouts::{CURRENT, LAYOUTS, Layout};
use ur_api::{Result, bail};

use super::table::Slot;
use crate::driver::libraries::loaded_files;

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

/// How far a loader has come.
#[derive(Clone, Copy)]
enum Progress {
    /// It has the first table, which is the same in all releases.
    Begun,
    Chosen {
        layout: &'static Layout,
        /// Whether no other loader was served before it.
        is_alone: bool,
    },
    /// Its tables are not in one structure, so it is none of Intel's.
    Apart,
    /// It was refused, or did not begin with the first table, which releases before 2025.3 lack.
    Refused,
}

struct Handshake {
    progress: Progress,
    /// Where its first table is. A loader that is given one library twice has two sets of tables.
    starts: Vec<usize>,
}

thread_local! {
    /// That of the last loader to ask on this thread.
    static HANDSHAKE: RefCell<Handshake> = const {
        RefCell::new(Handshake {
            progress: Progress::Refused,
            starts: Vec::new(),
        })
    };
}

/// The layout in which to fill `table`.
///
/// # Safety
/// If a loader calls the first getter, one word after its table is readable.
pub unsafe fn layout_for(getter: &str, table: *const Slot) -> Result<&'static Layout> {
    // A program that calls the getters itself may keep its tables anywhere, and ask in any order.
    if !has_loader() {
        return serve(CURRENT).map(|_| CURRENT);
    }
    HANDSHAKE.with_borrow_mut(|handshake| {
        if getter == FIRST_GETTER {
            // SAFETY: another table follows in Intel's loaders, and the mark in ours.
            let next = unsafe { table.add(CURRENT.tables[0].1.len()).read_unaligned() };
            handshake.begin(table.addr(), next == OUR_LOADERS_MARK);
            return Ok(CURRENT);
        }
        let layout = handshake.next(getter, table.addr());
        layout.inspect_err(|_| handshake.progress = Progress::Refused)
    })
}

/// Whether the process holds a library that is a UR loader, or has one built in.
fn has_loader() -> bool {
    loaded_files().iter().any(|path| {
        let file = path.file_name().unwrap_or_default().as_encoded_bytes();
        file.starts_with(b"libur_loader") || file.starts_with(b"libsycl")
    })
}

impl Handshake {
    fn begin(&mut self, start: usize, is_our_loader: bool) {
        if !matches!(self.progress, Progress::Begun) {
            self.starts.clear();
        }
        self.starts.push(start);
        self.progress = match is_our_loader {
            true => Progress::Apart,
            false => Progress::Begun,
        };
    }

    fn next(&mut self, getter: &str, table: usize) -> Result<&'static Layout> {
        let is_near = |start: &usize| (1..FAR).contains(&start.abs_diff(table));
        let fits = |layout: &Layout| {
            let offset = layout
                .slots_of(getter)
                .map(|slots| slots.start * size_of::<Slot>());
            offset.is_some_and(|offset| self.starts.contains(&table.wrapping_sub(offset)))
        };
        match self.progress {
            Progress::Begun if self.starts.iter().any(is_near) => {
                // Only a caller that asks in another order than Intel's can fit several.
                let layout = LAYOUTS.iter().rfind(|layout| fits(layout));
                let layout = layout.ok_or_else(unknown_release)?;
                let is_alone = serve(layout)?;
                self.progress = Progress::Chosen { layout, is_alone };
                Ok(layout)
            }
            Progress::Begun | Progress::Apart => {
                self.progress = Progress::Apart;
                serve(CURRENT).map(|_| CURRENT)
            }
            Progress::Chosen { layout, .. } if fits(layout) => Ok(layout),
            Progress::Chosen { is_alone: true, .. } => {
                *SERVED.lock() = Served::Refused;
                Err(unknown_release())
            }
            Progress::Chosen { .. } | Progress::Refused => Err(unknown_release()),
        }
    }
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
