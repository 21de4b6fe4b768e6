//! Joins one backend to its dispatch tables and its adapter.

use std::iter;
use std::sync::{Arc, OnceLock};

use ur_api::backend::Backend;
use ur_api::layouts::{CURRENT, Layout};
use ur_api::{ListOut, ur};

use super::table::{self, Slot};
use super::{handshake, opencl};
use crate::api::guard::guard;
use crate::handle::{Header, Object};
use crate::object::adapter::{Adapter, BackendInfo};

type AdapterGet = unsafe extern "C" fn(u32, *mut ur::AdapterHandle, *mut u32) -> ur::Status;

/// Null slots after the last table. A later release may add to its end, which no getter's address
/// would show, and its loader refuses a call whose slot is null.
const SPARE_SLOTS: usize = 128;

/// The static that [`adapter!`](crate::adapter!) defines.
pub struct AdapterCell {
    backend: BackendInfo,
    adapter_get: AdapterGet,
    tables: OnceLock<ur::Tables>,
    /// The tables as the loader lays them out. Handles point here.
    slots: OnceLock<Vec<Slot>>,
    adapter: OnceLock<Arc<Adapter>>,
}

impl AdapterCell {
    pub const fn new<B: Backend>(adapter_get: AdapterGet) -> Self {
        Self {
            backend: BackendInfo::of::<B>(),
            adapter_get,
            tables: OnceLock::new(),
            slots: OnceLock::new(),
            adapter: OnceLock::new(),
        }
    }

    pub fn tables(&'static self) -> &'static ur::Tables {
        self.tables.get_or_init(|| {
            let mut tables = table::tables();
            tables.adapter.get = Some(self.adapter_get);
            tables
        })
    }

    fn adapter(&'static self, layout: &'static Layout) -> Arc<Adapter> {
        let adapter = self.adapter.get_or_init(|| {
            let slots =
                table::laid_out(self.tables(), layout).chain(iter::repeat_n(0, SPARE_SLOTS));
            let slots = self.slots.get_or_init(|| slots.collect());
            Adapter::new(Header::new::<Adapter>(slots, opencl::face()), self.backend)
        });
        adapter.clone()
    }

    /// # Safety
    /// As for `urAdapterGet`.
    pub unsafe fn adapter_get(
        &'static self,
        room: u32,
        adapters: *mut ur::AdapterHandle,
        total: *mut u32,
    ) -> ur::Status {
        guard("urAdapterGet", || {
            let layout = handshake::served_layout();
            // Older loaders count adapters with room for one and no list, and ignore the result.
            let is_current = layout.is_some_and(|layout| layout.release == CURRENT.release);
            let room = if adapters.is_null() && !is_current {
                0
            } else {
                room
            };
            // SAFETY: the program passes null or writable pointers, as `urAdapterGet` requires.
            let out = unsafe { ListOut::new(room, adapters, total) }?;
            let adapter = layout.map(|layout| self.adapter(layout));
            out.write(adapter.into_iter().map(Object::into_handle));
            Ok(())
        })
    }
}
