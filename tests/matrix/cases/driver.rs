//! CUDA or HIP, called as a program would call it.

use std::ffi::CString;

use super::native::native_command;
use crate::client::*;

/// The functions that the two drivers have in the same shape.
pub struct Driver {
    pub is_cuda: bool,
}

impl Driver {
    pub fn of(f: &Fixture) -> Self {
        Self::find(f).unwrap_or_else(|| skip!("the platform's handles are OpenCL's"))
    }

    pub fn find(f: &Fixture) -> Option<Self> {
        let backend = f.platform.info::<Backend>(PlatformInfo::BACKEND);
        (backend != Backend::OPENCL).then(|| {
            // The device is current, for the calls that follow, once it has been used.
            f.queue.run(native_command(&[], &|_| ()));
            Self {
                is_cuda: backend == Backend::CUDA,
            }
        })
    }

    pub fn call<const N: usize>(&self, [cuda, hip]: [&str; 2], arguments: [usize; N]) {
        type Function = extern "C" fn(usize, usize, usize, usize, usize, usize) -> u32;
        let [a, b, c, d, e, f] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
        // SAFETY: the library is loaded, and each function takes up to six integers and pointers.
        let function: Function = unsafe {
            if self.is_cuda {
                let library = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW);
                let name = CString::new(cuda).expect("a name");
                std::mem::transmute::<*mut libc::c_void, Function>(libc::dlsym(
                    library,
                    name.as_ptr(),
                ))
            } else {
                hip_stand_in::loaded(hip)
            }
        };
        assert_eq!(function(a, b, c, d, e, f), 0, "{cuda} or {hip}");
    }

    pub fn make(&self, names: [&str; 2], argument: usize) -> usize {
        let mut made = 0_usize;
        self.call(names, [&raw mut made as usize, argument, 0, 0]);
        made
    }

    pub fn stream(&self) -> usize {
        self.make(
            ["cuStreamCreateWithPriority", "hipStreamCreateWithPriority"],
            1,
        )
    }

    pub fn destroy_stream(&self, stream: usize) {
        self.call(
            ["cuStreamDestroy_v2", "hipStreamDestroy"],
            [stream, 0, 0, 0],
        );
    }

    pub fn memory(&self, size: usize) -> usize {
        self.make(["cuMemAlloc_v2", "hipMalloc"], size)
    }

    pub fn recorded_event(&self, stream: usize) -> usize {
        let event = self.make(["cuEventCreate", "hipEventCreateWithFlags"], 0);
        self.call(["cuEventRecord", "hipEventRecord"], [event, stream, 0, 0]);
        event
    }

    pub fn fill(&self, stream: usize, to: usize, byte: u8, size: usize) {
        self.call(
            ["cuMemsetD8Async", "hipMemsetD8Async"],
            [to, byte.into(), size, stream],
        );
    }
}
