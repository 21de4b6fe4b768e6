//! The calls that need no adapter. Only one test here may initialise the loader.

use std::ffi::c_void;
use std::mem::{offset_of, transmute_copy};
use std::ptr::{null, null_mut};
use std::thread;

use ferrule_loader::*;
use ur_api::ur::{self, LoaderConfigHandle, LoaderConfigInfo, Status, Tables};

const WORD: usize = size_of::<usize>();

/// An argument of the named type: `handle`, a list that holds it, a count of one, or else zero.
unsafe fn argument<T>(handle: &*mut c_void) -> T {
    let name = std::any::type_name::<T>();
    let word = match (name.ends_with("Handle"), name.starts_with('*')) {
        (true, true) => std::ptr::from_ref(handle) as usize,
        (true, false) => *handle as usize,
        _ => usize::from(name == "u32"),
    };
    // SAFETY: the arguments are numbers, pointers and structures of those, of three words at most.
    unsafe { transmute_copy(&[word, 0, 0]) }
}

#[test]
fn each_function_reaches_its_own_slot_and_refuses_null_ones() {
    const REACHED: Status = Status(0x1234);
    macro_rules! try_each {
        ($($name:ident $_snake:ident $table:ident.$slot:ident $([$($_argument:ident: $ty:ty),*])*;)*) => {[$({
            extern "C" fn slot($($(_: $ty),*),*) -> Status {
                REACHED
            }
            // SAFETY: the loader reads only the handles, and `slot` reads nothing.
            let call: fn(*mut c_void) -> Status = |handle| unsafe { $name($($(argument::<$ty>(&handle)),*),*) };
            (stringify!($name), offset_of!(Tables, $table.$slot) / WORD, slot as *const (), call)
        }),*]};
    }
    let functions = ur_api::for_each_slot!(try_each);
    assert_eq!(functions.len(), 241);
    for (name, index, slot, call) in functions {
        let with_slot = |slot| {
            let mut tables = [null::<()>(); size_of::<Tables>() / WORD];
            tables[index] = slot;
            call(std::ptr::from_mut(&mut tables.as_ptr()).cast())
        };
        if name != "urAdapterGet" {
            assert_eq!(call(null_mut()), Status::INVALID_NULL_HANDLE, "{name}");
            assert_eq!(with_slot(null()), Status::UNSUPPORTED_FEATURE, "{name}");
            assert_eq!(with_slot(slot), REACHED, "{name}");
        }
    }
}

#[test]
fn an_empty_list_of_handles_is_not_read() {
    // SAFETY: no list is read.
    unsafe {
        assert_eq!(urEventWait(1, null()), Status::INVALID_NULL_POINTER);
        assert_eq!(urEventWait(0, std::ptr::dangling()), Status::INVALID_VALUE);
        let status = urContextCreate(0, std::ptr::dangling(), null(), null_mut());
        assert_eq!(status, Status::INVALID_SIZE);
    }
}

fn new_config() -> LoaderConfigHandle {
    let mut config = LoaderConfigHandle::NULL;
    // SAFETY: it is writable.
    let status = unsafe { urLoaderConfigCreate(&mut config) };
    assert_eq!(status, Status::SUCCESS);
    config
}

#[test]
fn a_config_counts_references_and_knows_the_layers() {
    let config = new_config();
    // SAFETY: the config is live until the last call.
    unsafe {
        let references = || {
            let (mut count, query) = (0_u32, LoaderConfigInfo::REFERENCE_COUNT);
            urLoaderConfigGetInfo(config, query, 4, (&raw mut count).cast(), null_mut());
            count
        };
        urLoaderConfigRetain(config);
        assert_eq!(references(), 2);
        urLoaderConfigRelease(config);
        assert_eq!(references(), 1);

        let enable = |layer| urLoaderConfigEnableLayer(config, layer);
        assert_eq!(
            enable(c"UR_LAYER_FULL_VALIDATION".as_ptr()),
            Status::SUCCESS
        );
        assert_eq!(
            enable(c"UR_LAYER_TRACING".as_ptr()),
            Status::LAYER_NOT_PRESENT
        );
        assert_eq!(enable(c"UR_LAYER".as_ptr()), Status::LAYER_NOT_PRESENT);
        assert_eq!(enable(null()), Status::INVALID_NULL_POINTER);

        let (mut short, query) = ([7_u8; 8], LoaderConfigInfo::AVAILABLE_LAYERS);
        let status = urLoaderConfigGetInfo(config, query, 8, short.as_mut_ptr().cast(), null_mut());
        assert_eq!((status, short), (Status::INVALID_SIZE, [7; 8]));
        assert_eq!(
            urMemRetain(ur::MemHandle(config.0)),
            Status::INVALID_NULL_HANDLE
        );
        assert_eq!(
            urLoaderConfigRetain(LoaderConfigHandle::NULL),
            Status::INVALID_NULL_HANDLE
        );
        assert_eq!(urLoaderConfigRelease(config), Status::SUCCESS);
    }
}

#[test]
fn init_and_teardown_nest_and_repeat_on_any_thread() {
    let config = new_config();
    // SAFETY: the config is live until the last call.
    unsafe {
        // Mocking keeps this machine's real adapters out of it.
        urLoaderConfigSetMockingEnabled(config, 1);
        let init = |flags| urLoaderInit(ur::DeviceInitFlags::from_bits_retain(flags), config);
        let count_adapters = || urAdapterGet(0, null_mut(), &mut 0);
        assert_eq!(init(1 << 20), Status::INVALID_ENUMERATION);
        assert_eq!(count_adapters(), Status::UNINITIALIZED);
        assert_eq!(init(0), Status::SUCCESS);
        assert_eq!(urLoaderTearDown(), Status::SUCCESS);
        assert!(report().is_none());

        assert_eq!(init(0), Status::SUCCESS);
        let nest = || {
            for _ in 0..200 {
                assert_eq!(
                    [init(0), count_adapters(), urLoaderTearDown()],
                    [Status::SUCCESS; 3]
                );
            }
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(nest);
            }
        });
        assert_eq!(report().unwrap().candidates[0].name, "mock");
        assert_eq!(urLoaderTearDown(), Status::SUCCESS);
        assert_eq!(urLoaderTearDown(), Status::UNINITIALIZED);
        urLoaderConfigRelease(config);
    }
}
