//! An adapter that is in use.

use std::ptr::null_mut;

use ur_api::ur::{AdapterHandle, AdapterInfo, Status, Tables};
use ur_api::{Error, ext, query};

use crate::Outcome;
use crate::forward::{self, tables_of};

/// The loader's own reference to an adapter.
pub struct Adapter {
    pub name: String,
    pub handle: AdapterHandle,
    /// Whether it knows nothing of `ferrule_ext.h`.
    pub is_foreign: bool,
    /// What the first word of each of its handles points at.
    tables: &'static Tables,
}

impl Adapter {
    /// Takes the adapter's handle. It is called `name` unless it names itself.
    ///
    /// # Safety
    /// The tables are those of a 2026.2 adapter that stays loaded.
    pub unsafe fn start(name: &str, tables: &Tables) -> Result<Self, Outcome> {
        let lacks = |function| Outcome::Failed(format!("its tables have no {function}"));
        let get = tables.adapter.get.ok_or_else(|| lacks("urAdapterGet"))?;
        tables
            .adapter
            .retain
            .ok_or_else(|| lacks("urAdapterRetain"))?;
        tables.platform.get.ok_or_else(|| lacks("urPlatformGet"))?;
        tables.device.get.ok_or_else(|| lacks("urDeviceGet"))?;

        let (mut handle, mut count) = (AdapterHandle::NULL, 0);
        // SAFETY: there is room for one handle.
        let status = unsafe { get(1, &mut handle, &mut count) };
        if status != Status::SUCCESS || handle.is_null() {
            let why = format!("it offers nothing on this machine: urAdapterGet gave {status:?}");
            return Err(Outcome::Unavailable(why));
        }
        // SAFETY: the handle is live.
        let tables = unsafe { tables_of(handle.0) }
            .map_err(|_| Outcome::Failed("its handles do not point at its tables".into()))?;
        // SAFETY: as above.
        let own_name = query::text(|room, value, size| unsafe {
            let name = ext::ADAPTER_INFO_NAME;
            answered(forward::urAdapterGetInfo(handle, name, room, value, size))
        });
        Ok(Self {
            is_foreign: own_name.is_err(),
            name: own_name.unwrap_or_else(|_| name.to_owned()),
            handle,
            tables,
        })
    }

    pub fn dispatches_through(&self, tables: &Tables) -> bool {
        std::ptr::eq(self.tables, tables)
    }

    /// A new reference, for the program to release.
    pub fn retained(&self) -> AdapterHandle {
        // SAFETY: our own reference keeps the handle live.
        unsafe { forward::urAdapterRetain(self.handle) };
        self.handle
    }

    pub fn validate_fully(&self) {
        self.tell(ext::ADAPTER_INFO_VALIDATE);
    }

    /// The tables have no slot for our own requests, so they go as queries.
    fn tell(&self, request: AdapterInfo) {
        if !self.is_foreign {
            // SAFETY: our own reference keeps the handle live.
            unsafe { forward::urAdapterGetInfo(self.handle, request, 0, null_mut(), &mut 0) };
        }
    }
}

impl Drop for Adapter {
    fn drop(&mut self) {
        self.tell(ext::ADAPTER_INFO_LIST_LEAKS);
        // SAFETY: this is the reference that `start` took.
        unsafe { forward::urAdapterRelease(self.handle) };
    }
}

/// The outcome of a call that the loader makes on its own account.
pub fn answered(status: Status) -> ur_api::Result<()> {
    match status {
        Status::SUCCESS => Ok(()),
        _ => Err(Error::new(
            status,
            format!("the adapter answered {status:?}"),
        )),
    }
}
