//! Joins one backend to its dispatch tables and its adapter.

use std::sync::{Arc, OnceLock};

use ur_api::backend::Backend;
use ur_api::{ListOut, ur};

use super::{opencl, table};
use crate::api::guard::guard;
use crate::handle::{Header, Object};
use crate::object::adapter::{Adapter, BackendInfo};

type AdapterGet = unsafe extern "C" fn(u32, *mut ur::AdapterHandle, *mut u32) -> ur::Status;

/// The static that [`adapter!`](crate::adapter!) defines.
pub struct AdapterCell {
    backend: BackendInfo,
    adapter_get: AdapterGet,
    tables: OnceLock<ur::Tables>,
    adapter: OnceLock<Arc<Adapter>>,
}

impl AdapterCell {
    pub const fn new<B: Backend>(adapter_get: AdapterGet) -> Self {
        Self {
            backend: BackendInfo::of::<B>(),
            adapter_get,
            tables: OnceLock::new(),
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

    /// # Safety
    /// As for `urAdapterGet`.
    pub unsafe fn adapter_get(
        &'static self,
        room: u32,
        adapters: *mut ur::AdapterHandle,
        total: *mut u32,
    ) -> ur::Status {
        guard("urAdapterGet", || {
            // SAFETY: the program passes null or writable pointers, as `urAdapterGet` requires.
            let out = unsafe { ListOut::new(room, adapters, total) }?;
            let header = || Header::new::<Adapter>(self.tables(), opencl::face());
            let adapter = (self.adapter).get_or_init(|| Adapter::new(header(), self.backend));
            out.write([adapter.clone()].into_iter().map(Object::into_handle));
            Ok(())
        })
    }
}
