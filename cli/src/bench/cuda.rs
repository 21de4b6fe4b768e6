//! The GPU's baseline: NVIDIA's driver, called as a plain CUDA program would call it.
//!
//! Only cudarc's types are used. Its functions panic when there is no driver, and return an enum
//! that lacks the result codes of newer ones.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{self, null_mut};

use anyhow::{Context, Error, Result, anyhow, bail};
use cudarc::driver::sys::{
    CUDA_MEMCPY2D, CUcontext, CUdevice, CUdeviceptr, CUevent, CUevent_flags, CUfunction,
    CUmemorytype, CUmodule, CUstream, CUstream_flags,
};
use libloading::Library;
use ur_api::ur::DeviceInfo;

use crate::memory::{Direction, EVENTS_HELD, Kind, Launcher, Route, Rows};
use crate::ur::Device;

macro_rules! api {
    ($($function:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Api {
            $($function: unsafe extern "C" fn($($parameter),*) -> c_uint,)*
        }

        impl Api {
            fn load() -> Result<Self> {
                // SAFETY: the signatures are those of `cuda.h`. The library is never unloaded,
                // as the driver's threads outlive any use of it.
                unsafe {
                    let library = ManuallyDrop::new(Library::new("libcuda.so.1")?);
                    Ok(Self { $($function: *library.get(stringify!($function))?,)* })
                }
            }
        }
    };
}

api! {
    cuInit(c_uint);
    cuGetErrorName(c_uint, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetUuid_v2(*mut [u8; 16], CUdevice);
    cuDeviceGetByPCIBusId(*mut CUdevice, *const c_char);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuCtxSetCurrent(CUcontext);
    cuStreamCreate(*mut CUstream, c_uint);
    cuStreamSynchronize(CUstream);
    cuStreamDestroy_v2(CUstream);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemFreeHost(*mut c_void);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, CUstream);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuEventCreate(*mut CUevent, c_uint);
    cuEventRecord(CUevent, CUstream);
    cuEventQuery(CUevent);
    cuEventSynchronize(CUevent);
    cuModuleLoadData(*mut CUmodule, *const c_char);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuLaunchKernel(CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream, *mut *mut c_void, *mut *mut c_void);
}

macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        match ($api.$function)($($argument),*) {
            0 => anyhow::Ok(()),
            code => Err($api.explain(stringify!($function), code)),
        }
    };
}

impl Api {
    #[cold]
    fn explain(&self, function: &str, code: c_uint) -> Error {
        let mut name = ptr::null();
        // SAFETY: the driver leaves null or a static string in `name`.
        let name = unsafe {
            (self.cuGetErrorName)(code, &mut name);
            if name.is_null() {
                c"an unknown code"
            } else {
                CStr::from_ptr(name)
            }
        };
        anyhow!("{function} failed with {} ({code})", name.to_string_lossy())
    }

    /// The driver's name for the GPU behind `device`. The UUID comes first, as the instances of a
    /// partitioned GPU share one PCI address.
    fn find(&self, device: &Device) -> Result<CUdevice> {
        let wanted = device.value::<[u8; 16]>(DeviceInfo::UUID).ok();
        let (mut count, mut gpu, mut uuid) = (0, 0, [0; 16]);
        // SAFETY: each result has a place of its type, and the address is a C string.
        unsafe {
            call!(self, cuInit(0))?;
            call!(self, cuDeviceGetCount(&mut count))?;
            for ordinal in 0..count {
                call!(self, cuDeviceGet(&mut gpu, ordinal))?;
                call!(self, cuDeviceGetUuid_v2(&mut uuid, gpu))?;
                if wanted == Some(uuid) {
                    return Ok(gpu);
                }
            }
            let address = CString::new(device.text(DeviceInfo::PCI_ADDRESS)?)?;
            call!(self, cuDeviceGetByPCIBusId(&mut gpu, address.as_ptr()))?;
        }
        Ok(gpu)
    }
}

/// A stream in a GPU's primary context, which is made current on this thread.
pub struct Driver {
    api: Api,
    gpu: CUdevice,
    stream: CUstream,
}

impl Driver {
    pub fn open(device: &Device) -> Result<Self> {
        let api = Api::load().context("cannot load the CUDA driver")?;
        let gpu = api
            .find(device)
            .context("the CUDA driver does not see this GPU")?;
        let (mut context, mut stream) = (null_mut(), null_mut());
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as c_uint;
        // SAFETY: each result has a place of its type, and the context is retained while in use.
        unsafe {
            call!(api, cuDevicePrimaryCtxRetain(&mut context, gpu))?;
            call!(api, cuCtxSetCurrent(context))
                .and_then(|()| call!(api, cuStreamCreate(&mut stream, flags)))
                .inspect_err(|_| _ = (api.cuDevicePrimaryCtxRelease_v2)(gpu))?;
        }
        Ok(Self { api, gpu, stream })
    }
}

impl Route for Driver {
    fn allocate(&self, kind: Kind, size: usize) -> Result<*mut u8> {
        let (mut address, mut host) = (0, null_mut());
        // SAFETY: each result has a place of its type.
        unsafe {
            match kind {
                Kind::Device => {
                    call!(self.api, cuMemAlloc_v2(&mut address, size)).map(|()| address as _)
                }
                Kind::Pinned => {
                    call!(self.api, cuMemHostAlloc(&mut host, size, 0)).map(|()| host.cast())
                }
            }
        }
    }

    unsafe fn free(&self, kind: Kind, start: *mut u8) -> Result<()> {
        // SAFETY: `Route` makes the caller pass a live allocation of this kind.
        unsafe {
            match kind {
                Kind::Device => call!(self.api, cuMemFree_v2(start as _)),
                Kind::Pinned => call!(self.api, cuMemFreeHost(start.cast())),
            }
        }
    }

    unsafe fn copy(&self, way: Direction, to: *mut u8, from: *const u8, size: usize) -> Result<()> {
        let Self { api, stream, .. } = self;
        // SAFETY: `Route` makes the caller pass valid ranges, and the copy ends before this returns.
        unsafe {
            match way {
                Direction::Up => call!(
                    api,
                    cuMemcpyHtoDAsync_v2(to as _, from.cast(), size, *stream)
                ),
                Direction::Down => call!(
                    api,
                    cuMemcpyDtoHAsync_v2(to.cast(), from as _, size, *stream)
                ),
            }
        }?;
        self.finish()
    }

    unsafe fn copy_rows(
        &self,
        way: Direction,
        to: *mut u8,
        from: *const u8,
        rows: Rows,
    ) -> Result<()> {
        let (host, device) = (
            CUmemorytype::CU_MEMORYTYPE_HOST,
            CUmemorytype::CU_MEMORYTYPE_DEVICE,
        );
        let up = way == Direction::Up;
        // On each side, the memory type says which of the addresses counts.
        let copy = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: if up { host } else { device },
            srcHost: from.cast(),
            srcDevice: from as _,
            srcArray: null_mut(),
            srcPitch: rows.from_pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: if up { device } else { host },
            dstHost: to.cast(),
            dstDevice: to as _,
            dstArray: null_mut(),
            dstPitch: rows.to_pitch,
            WidthInBytes: rows.width,
            Height: rows.height,
        };
        // SAFETY: as in `copy`.
        unsafe { call!(self.api, cuMemcpy2DAsync_v2(&copy, self.stream)) }?;
        self.finish()
    }

    unsafe fn fill(&self, to: *mut u8, size: usize, pattern: &[u8]) -> Result<()> {
        let &[byte] = pattern else {
            bail!("cuMemsetD8Async takes one byte, not {}", pattern.len());
        };
        // SAFETY: `Route` makes the caller pass a range within a live allocation.
        unsafe { call!(self.api, cuMemsetD8Async(to as _, byte, size, self.stream)) }
    }

    fn load(&self, ptx: &CStr, _: Option<&[u8]>, name: &CStr) -> Result<Box<dyn Launcher + '_>> {
        let (mut module, mut function) = (null_mut(), null_mut());
        // SAFETY: both strings end in a nul.
        unsafe {
            call!(self.api, cuModuleLoadData(&mut module, ptx.as_ptr()))?;
            call!(
                self.api,
                cuModuleGetFunction(&mut function, module, name.as_ptr())
            )?;
        }
        let mut events = [null_mut(); EVENTS_HELD];
        let flags = CUevent_flags::CU_EVENT_DISABLE_TIMING as c_uint;
        for event in &mut events {
            // SAFETY: the handle has a place.
            unsafe { call!(self.api, cuEventCreate(event, flags)) }?;
        }
        Ok(Box::new(Function(self, function, events)))
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(self.api, cuStreamSynchronize(self.stream)) }
    }
}

/// Its module and its events are never destroyed: releasing the context frees them.
struct Function<'a>(&'a Driver, CUfunction, [CUevent; EVENTS_HELD]);

impl Launcher for Function<'_> {
    unsafe fn launch(&self, mut pointer: *mut u8) -> Result<()> {
        let (Self(driver, function, _), mut argument) = (self, (&raw mut pointer).cast());
        // SAFETY: `Launcher` makes the caller keep the memory, and the driver copies the argument.
        unsafe {
            call!(
                driver.api,
                cuLaunchKernel(
                    *function,
                    1,
                    1,
                    1,
                    1,
                    1,
                    1,
                    0,
                    driver.stream,
                    &mut argument,
                    null_mut()
                )
            )
        }
    }

    unsafe fn operate(&self, pointers: &mut dyn Iterator<Item = *mut u8>) -> Result<()> {
        let Self(Driver { api, stream, .. }, _, events) = self;
        for (pointer, &event) in pointers.zip(events.iter().cycle()) {
            // SAFETY: the same contract, and the events and the stream are live.
            unsafe {
                call!(api, cuEventSynchronize(event))?;
                self.launch(pointer)?;
                call!(api, cuEventRecord(event, *stream))?;
                // Either answer will do, and a failure shows in the wait.
                (api.cuEventQuery)(event);
            }
        }
        Ok(())
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // SAFETY: `open` made the stream and retained the context.
        unsafe {
            (self.api.cuStreamDestroy_v2)(self.stream);
            (self.api.cuDevicePrimaryCtxRelease_v2)(self.gpu);
        }
    }
}
