//! The loader's state, from the first `urLoaderInit` to the last `urLoaderTearDown`.

use std::sync::Arc;

use ferrule_config::Config;
use ferrule_trace::log;
use parking_lot::Mutex;
use ur_api::ur::{AdapterHandle, DeviceInitFlags, Enumerated, LoaderConfigHandle, Status, Tables};
use ur_api::{ListOut, Result, ensure, error};

use crate::adapter::Adapter;
use crate::loader_config::{Options, options_of};
use crate::selector::SubDevices;
use crate::{Report, discovery, guard, layers};

pub struct Session {
    // Fields drop in order, and devices must go before their adapters.
    pub sub_devices: SubDevices,
    pub adapters: Vec<Adapter>,
    pub config: Config,
    pub report: Report,
}

/// One entry for each `urLoaderInit` that is not yet torn down, all of the same session.
static USERS: Mutex<Vec<Arc<Session>>> = Mutex::new(Vec::new());

impl Session {
    pub fn current() -> Result<Arc<Self>> {
        let session = USERS.lock().last().cloned();
        session.ok_or_else(|| error!(UNINITIALIZED, "urLoaderInit has not been called"))
    }

    fn start(options: Options) -> Self {
        let loaded = Config::load().inspect_err(|error| log::error_once(error));
        let config = loaded
            .clone()
            .unwrap_or_else(|_| Config::default().with_selection());
        let (adapters, candidates) = discovery::discover(&config, options.mocking);
        if layers::validation_in_environment() || options.validation {
            for Adapter { name, .. } in adapters.iter().filter(|adapter| adapter.is_foreign) {
                log::warn!("calls to {name} are not validated: it is not Ferrule's");
            }
        }
        Self {
            sub_devices: SubDevices::default(),
            adapters,
            config,
            report: Report {
                config: loaded.map(|config| config.path().map(Into::into)),
                candidates,
            },
        }
    }

    pub fn adapter_behind(&self, tables: &Tables) -> Option<&Adapter> {
        self.adapters
            .iter()
            .find(|adapter| adapter.dispatches_through(tables))
    }
}

/// What `urLoaderInit` found, or `None` if the loader is not initialised.
pub fn report() -> Option<Report> {
    Session::current()
        .ok()
        .map(|session| session.report.clone())
}

pub unsafe extern "C" fn urLoaderInit(
    flags: DeviceInitFlags,
    config: LoaderConfigHandle,
) -> Status {
    guard("urLoaderInit", || {
        ensure!(
            flags.is_known(),
            INVALID_ENUMERATION,
            "device_flags is {flags:?}"
        );
        // SAFETY: the caller promises a null or live handle.
        let options = unsafe { options_of(config) }?;
        let mut users = USERS.lock();
        let running = users.last().cloned();
        let session = running.unwrap_or_else(|| Arc::new(Session::start(options)));
        if options.full_validation {
            session.adapters.iter().for_each(Adapter::validate_fully);
        }
        users.push(session);
        Ok(())
    })
}

pub unsafe extern "C" fn urLoaderTearDown() -> Status {
    guard("urLoaderTearDown", || {
        // The lock is held while the adapters are released, so that none is restarted meanwhile.
        let mut users = USERS.lock();
        ensure!(
            users.pop().is_some(),
            UNINITIALIZED,
            "no urLoaderInit is left to undo"
        );
        Ok(())
    })
}

pub unsafe extern "C" fn urAdapterGet(
    room: u32,
    adapters: *mut AdapterHandle,
    total: *mut u32,
) -> Status {
    guard("urAdapterGet", || {
        let session = Session::current()?;
        // SAFETY: the caller promises that both are null or writable.
        let out = unsafe { ListOut::new(room, adapters, total) }?;
        out.write(session.adapters.iter().map(Adapter::retained));
        Ok(())
    })
}
