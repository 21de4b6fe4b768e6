//! What libsycl gets that a direct caller does not. A library of its name stands in for it here,
//! and `tests/sycl` has the real one.

mod requests;

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::{env, fs, mem, process};

use hip_stand_in::{Code, Fault, ROCM_VARIABLE, StandIn};

use super::capabilities::kernel_of;
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![Alone:
    that_is_only_loaded_changes_nothing,
    sees_the_portable_platform_first,
    with_native_images_sees_the_native_platform_first,
    is_claimed_only_what_its_programs_can_use,
    a_failed_assertion_aborts_it_but_no_direct_caller,
];

const NATIVE_TARGETS: [&str; 2] = ["nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa"];

type Caller = extern "C-unwind" fn(extern "C-unwind" fn());

/// Loads the stand-in, with an image for each of these targets. It calls what it is given.
fn load(targets: &[&str]) -> (Caller, tempfile::TempDir) {
    let mut source = "void call(void (*function)(void)) { function(); }\n".to_owned();
    for (index, target) in targets.iter().enumerate() {
        let section = format!("section(\"__CLANG_OFFLOAD_BUNDLE__sycl-{target}\")");
        source += &format!("__attribute__(({section})) const char image{index} = 1;\n");
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("sycl.c"), source).unwrap();
    let compiler = std::env::var_os("FERRULE_CC").unwrap_or("cc".into());
    let built = process::Command::new(compiler)
        .args("-O0 -fexceptions -fPIC -shared -s sycl.c -o libsycl.so.0".split(' '))
        .current_dir(&folder)
        .status();
    match built {
        Ok(status) => assert!(status.success()),
        Err(_) => skip!(machine: "there is no C compiler"),
    }
    let path = folder.path().join("libsycl.so.0");
    let path = CString::new(path.as_os_str().as_bytes()).unwrap();
    // SAFETY: the library is the one above, whose `call` has this type.
    let call = unsafe {
        let call = libc::dlsym(
            libc::dlopen(path.as_ptr(), libc::RTLD_NOW),
            c"call".as_ptr(),
        );
        mem::transmute::<*mut c_void, Option<Caller>>(call)
    };
    (call.expect("the stand-in loads"), folder)
}

/// A fixture on the first platform, after the stand-in has asked for the platforms.
fn as_libsycl(targets: &[&str]) -> Fixture {
    extern "C-unwind" fn list_platforms() {
        all_devices();
    }
    let (call, _folder) = load(targets);
    call(list_platforms);
    Fixture::new()
}

/// Asserts that the adapter lists both its platforms, or its only one, with this one first.
#[track_caller]
fn assert_first(f: &Fixture, first: Backend) {
    let platforms: Vec<PlatformHandle> = list!(urPlatformGet(f.adapter));
    let backend = |platform: &PlatformHandle| platform.info::<Backend>(PlatformInfo::BACKEND);
    let listed = Vec::from_iter(platforms.iter().map(backend));
    let native = f.adapter.info(AdapterInfo::BACKEND);
    assert_eq!(listed[0], first);
    assert!(listed.contains(&native) && listed.contains(&Backend::OPENCL));
}

fn that_is_only_loaded_changes_nothing() {
    let (_loaded, f) = (load(&["spir64"]), Fixture::new());
    assert_first(&f, f.adapter.info(AdapterInfo::BACKEND));
    assert!(f.context.flag(ContextInfo::USM_FILL2D_SUPPORT));
    assert!(f.device.flag(DeviceInfo::IMAGE_SUPPORT));
    let memory = f.allocate(Kind::Device, 1);
    f.refuses(
        Status::INVALID_SIZE,
        prefetch(memory.start, 0, UsmMigrationFlags::empty()),
    );
}

fn sees_the_portable_platform_first() {
    assert_first(&as_libsycl(&["spir64", "spir64_gen"]), Backend::OPENCL);
}

fn with_native_images_sees_the_native_platform_first() {
    let f = as_libsycl(&[&["spir64"], &NATIVE_TARGETS[..]].concat());
    assert_first(&f, f.adapter.info(AdapterInfo::BACKEND));
}

fn is_claimed_only_what_its_programs_can_use() {
    let f = as_libsycl(&["spir64"]);
    let has_compiler = f
        .device
        .text(ext::DEVICE_INFO_COMPILER_DIAGNOSIS)
        .is_empty();
    for (name, expected) in [
        (DeviceInfo::COMPILER_AVAILABLE, has_compiler),
        (DeviceInfo::LINKER_AVAILABLE, has_compiler),
        (DeviceInfo::ATOMIC_64, f.translates_spirv()),
        (DeviceInfo::USE_NATIVE_ASSERT, f.translates_spirv()),
        (DeviceInfo::IMAGE_SUPPORT, f.translates_spirv()),
        (DeviceInfo::IMAGE_SRGB, f.translates_spirv()),
    ] {
        assert_eq!(f.device.flag(name), expected, "{name:?}");
    }
    assert!(!f.context.flag(ContextInfo::USM_FILL2D_SUPPORT));

    let option = c"-foffload-fp32-prec-div".as_ptr();
    let mut translated = null();
    ok!(urPlatformGetBackendOption(
        f.platform,
        option,
        &mut translated
    ));
    // SAFETY: the call has given a static string.
    assert_eq!(unsafe { CStr::from_ptr(translated) }, c"");
}

/// What the queue says after a kernel has failed an assertion, if one can run or be feigned.
fn fail_assertion(f: &Fixture) -> Option<Status> {
    const DECLARATIONS: &str = "Decorate %fail LinkageAttributes \"__devicelib_assert_fail\" Import
        Define %fail void %what=generic*u8 %file=generic*u8 %line=u32 %function=generic*u8 \
            %g0=u64 %g1=u64 %g2=u64 %l0=u64 %l1=u64 %l2=u64; FunctionEnd";
    const BODY: &str = "%text = PtrCastToGeneric generic*u8 (Bitcast global*u8 %data)
        %ended = FunctionCall void %fail %text %text 7:u32 %text 0:u64 0:u64 0:u64 0:u64 0:u64 0:u64";
    const HIP_ERROR_ASSERT: Code = Code(710);

    // A GPU is lost by it, so nothing is released.
    let text = mem::ManuallyDrop::new(f.memory(Kind::Device, b"expected\0"));
    if env::var_os(ROCM_VARIABLE).is_some() {
        StandIn::load().fail(Fault::of("hipMemset").late().with(HIP_ERROR_ASSERT));
        f.queue.push(fill(text.start, &[1], 1));
    } else if f.runs_spirv() {
        let kernel = mem::ManuallyDrop::new(kernel_of(f, DECLARATIONS, BODY));
        (f.queue).push(launch(**kernel, Grid::line(1), arguments![&*text]));
    } else {
        return None;
    }
    Some(ur!(urQueueFinish(*f.queue)))
}

fn a_failed_assertion_aborts_it_but_no_direct_caller() {
    // Without a C compiler, this skips before the child would.
    drop(load(&[]));
    // SAFETY: no call has been made, so the process has no other thread.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: it takes no pointer, and only spares the machine a core dump.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
        // Only a skip unwinds, and the parent meets the same one.
        let _ =
            std::panic::catch_unwind(|| fail_assertion(&mem::ManuallyDrop::new(as_libsycl(&[]))));
        // SAFETY: it takes no pointer.
        unsafe { libc::_exit(0) };
    }
    let mut ending = -1;
    // SAFETY: `ending` is writable.
    assert_eq!(unsafe { libc::waitpid(child, &mut ending, 0) }, child);

    match fail_assertion(&mem::ManuallyDrop::new(Fixture::new())) {
        Some(status) => {
            assert!([Status::INVALID_OPERATION, Status::DEVICE_LOST].contains(&status));
            assert_eq!(libc::WTERMSIG(ending), libc::SIGABRT, "{ending:#x}");
        }
        None => assert_eq!(ending, 0),
    }
}
