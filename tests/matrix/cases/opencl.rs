//! The handles of an OpenCL platform, called through their dispatch table as an ICD loader does.

use super::native::{owned, stream_of};
use crate::client::command::marker;
use crate::client::*;

tests![
    retains_and_releases_count_on_our_objects,
    queries_lead_from_a_queue_to_its_platform,
    what_we_lack_fails_cleanly,
];
tests![Alone: opencl_c_is_refused_with_advice];

const INVALID_OPERATION: i32 = -59;

/// Calls the slot with this number in `cl_icd_dispatch`.
macro_rules! cl {
    ($slot:expr, $handle:expr $(, $argument:expr)*) => {
        // SAFETY: the handle begins with the table, and the arguments are those of the slot.
        unsafe {
            let table = *($handle as *const *const extern "C" fn(usize $(, cl!(@any $argument))*) -> usize);
            (*table.add($slot))($handle $(, $argument)*)
        }
    };
    (@any $argument:expr) => { _ };
}

fn on_opencl(f: &Fixture) -> Fixture {
    let platforms: Vec<PlatformHandle> = list!(urPlatformGet(f.adapter));
    let platform = *platforms.last().expect("a platform");
    assert_eq!(
        platform.info::<Backend>(PlatformInfo::BACKEND),
        Backend::OPENCL
    );
    let devices: Vec<DeviceHandle> = list!(urDeviceGet(platform, DeviceType::ALL));
    Fixture {
        platform,
        ..Fixture::over(&devices[..1])
    }
}

fn assert_counts<H: Counted>(object: H, native: NativeHandle, retain: usize) {
    assert_eq!((cl!(retain, native) as i32, object.references()), (0, 2));
    assert_eq!(
        (cl!(retain + 1, native) as i32, object.references()),
        (0, 1)
    );
}

fn retains_and_releases_count_on_our_objects(f: &Fixture) {
    let f = on_opencl(f);
    let (buffer, event) = (f.buffer(&noise(PAGE)), f.queue.submit(marker(), &[]));
    let sampler: Owned<SamplerHandle> =
        Owned(get!(urSamplerCreate(*f.context, &SamplerDesc::default())));
    let context: NativeHandle = get!(urContextGetNativeHandle(*f.context));
    assert_counts(*f.context, context, 6);
    assert_counts(*f.queue, stream_of(*f.queue), 10);
    assert_counts(*buffer, get!(urMemGetNativeHandle(*buffer, f.device)), 17);
    assert_counts(*sampler, get!(urSamplerGetNativeHandle(*sampler)), 23);
    assert_counts(*event, get!(urEventGetNativeHandle(*event)), 43);

    // An owned handle brings its reference with it.
    assert_eq!(cl!(6, context) as i32, 0);
    let again: Owned<ContextHandle> = Owned(get!(urContextCreateWithNativeHandle(
        context,
        f.adapter,
        0,
        null(),
        owned!(ContextNativeProperties)
    )));
    assert_eq!((*again, again.references()), (*f.context, 2));
}

fn queries_lead_from_a_queue_to_its_platform(f: &Fixture) {
    let f = on_opencl(f);
    let ask = |slot: usize, handle: NativeHandle, query: u32| {
        let mut answer: NativeHandle = 0;
        assert_eq!(
            cl!(slot, handle, query, 8_usize, &raw mut answer, 0_usize) as i32,
            0
        );
        answer
    };
    let context = ask(12, stream_of(*f.queue), 0x1090);
    let device = ask(8, context, 0x1081);
    let platform = ask(3, device, 0x1031);
    assert_eq!(
        f.device,
        get!(urDeviceCreateWithNativeHandle(device, f.adapter, null()))
    );
    assert_eq!(
        f.platform,
        get!(urPlatformCreateWithNativeHandle(
            platform,
            f.adapter,
            null()
        ))
    );
    assert_eq!(platform, get!(urPlatformGetNativeHandle(f.platform)));
}

fn what_we_lack_fails_cleanly(f: &Fixture) {
    let f = on_opencl(f);
    let context: NativeHandle = get!(urContextGetNativeHandle(*f.context));
    let (source, mut code) = ([c"kernel void k() {}".as_ptr()], 0);
    let sampler = cl!(22, context, 0_usize, 0_usize, 0_usize, &raw mut code);
    assert_eq!((sampler, code), (0, INVALID_OPERATION), "clCreateSampler");
    let program = cl!(138, context, source[0], 16_usize, &raw mut code);
    assert_eq!((program, code), (0, -30), "clCreateProgramWithIL");
    assert_eq!(
        cl!(64, stream_of(*f.queue)) as i32,
        INVALID_OPERATION,
        "clEnqueueBarrier"
    );
    assert_eq!(cl!(10, context) as i32, -36, "clRetainCommandQueue");
}

fn opencl_c_is_refused_with_advice() {
    let f = on_opencl(&Fixture::new());
    let context: NativeHandle = get!(urContextGetNativeHandle(*f.context));
    let (source, mut code) = ([c"kernel void k() {}".as_ptr()], 0);
    let lines = logged(|| {
        let program = cl!(26, context, 1_u32, source.as_ptr(), 0_usize, &raw mut code);
        assert_eq!((program, code), (0, INVALID_OPERATION));
    });
    let advises = |line: &str| line.contains("OpenCL C is not") && line.contains("llvm-spirv");
    assert!(matches!(&lines[..], [line] if advises(line)), "{lines:?}");
}
