//! Native handles of platforms, devices, contexts, samplers, programs and kernels.
//!
//! Each import is `unsafe` because the program must pass a live native handle of the right kind.

use std::sync::Arc;

use ur_api::ur::{self, NativeHandle};
use ur_api::{Result, bail, ensure, error};

use super::args::{Optional, Out, Owned, objects};
use super::{Sampler, context_create};
use crate::handle::opencl;
use crate::handle::{Object, Ref};
use crate::object::adapter::{Adapter, Platform};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::program::{Kernel, Program};

/// The object that a native handle already stands for.
pub(super) enum Known<T> {
    /// An OpenCL handle is counted, so to own one is to take over a reference.
    OpenCl(Ref<T>),
    /// The object frees the driver's handle, whoever is said to own it.
    Exposed(Arc<T>),
}

impl<T: Object> Known<T> {
    pub fn object(&self) -> &Arc<T> {
        match self {
            Self::OpenCl(object) => object,
            Self::Exposed(object) => object,
        }
    }

    /// Gives the program the object, if `owner` says that it is of `context`.
    pub fn import(
        self,
        context: &Context,
        owner: impl FnOnce(&T) -> &Context,
        Owned(owned): Owned,
        out: Out<T::Handle>,
    ) -> Result<()> {
        context.check_owns(owner(self.object()), "the native handle")?;
        out.write(match self {
            Self::OpenCl(object) if owned => object.handle(),
            _ => self.object().clone().into_handle(),
        })
    }
}

/// For what has no counterpart in a driver.
fn require_opencl<T: Object>(platform: &Platform) -> Result<()> {
    ensure!(
        platform.backend == ur::Backend::OPENCL,
        UNSUPPORTED_FEATURE,
        "a {} has a native handle only on an OpenCL platform",
        T::NAME
    );
    Ok(())
}

fn export<T: Object>(object: &Arc<T>, context: &Context, out: Out<NativeHandle>) -> Result<()> {
    require_opencl::<T>(&context.devices[0].platform)?;
    out.write(opencl::handle(object))
}

unsafe fn known<T: Object>(native: NativeHandle, context: &Context) -> Result<Known<T>> {
    require_opencl::<T>(&context.devices[0].platform)?;
    // SAFETY: our caller passes a live OpenCL object on a platform without native handles.
    unsafe { opencl::object(native) }.map(Known::OpenCl)
}

/// The devices whose handles are the driver's.
fn native_devices(adapter: &Arc<Adapter>) -> impl Iterator<Item = &Arc<Device>> {
    let devices = adapter
        .opened()
        .platforms
        .iter()
        .flat_map(|platform| platform.devices());
    devices.filter(|device| device.has_native_handles())
}

fn native_device(device: &Device) -> Result<NativeHandle> {
    device.driver.interop(|interop| Ok(interop.device()))
}

fn native_context(device: &Device) -> Result<NativeHandle> {
    device.driver.interop(|interop| interop.context())
}

pub fn platform_get_native_handle(platform: Ref<Platform>, out: Out<NativeHandle>) -> Result<()> {
    require_opencl::<Platform>(&platform)?;
    out.write(opencl::handle(&platform))
}

pub unsafe fn platform_create_with_native_handle(
    native: NativeHandle,
    _: Ref<Adapter>,
    _: Owned,
    out: Out<ur::PlatformHandle>,
) -> Result<()> {
    // SAFETY: the program passes a live OpenCL platform.
    out.write(unsafe { opencl::object::<Platform>(native) }?.handle())
}

pub fn device_get_native_handle(device: Ref<Device>, out: Out<NativeHandle>) -> Result<()> {
    out.write(match device.has_native_handles() {
        true => native_device(&device)?,
        false => opencl::handle(&device),
    })
}

pub unsafe fn device_create_with_native_handle(
    native: NativeHandle,
    adapter: Ref<Adapter>,
    Owned(owned): Owned,
    out: Out<ur::DeviceHandle>,
) -> Result<()> {
    let has_handle = |device: &&Arc<Device>| native_device(device).is_ok_and(|own| own == native);
    if let Some(device) = native_devices(&adapter).find(has_handle) {
        return out.write(device.handle());
    }
    // SAFETY: on this path, the program passes a live OpenCL device.
    let device = unsafe { opencl::object::<Device>(native) }?;
    if !owned && device.partition.is_some() {
        device.retain();
    }
    out.write(device.handle())
}

pub fn context_get_native_handle(context: Ref<Context>, out: Out<NativeHandle>) -> Result<()> {
    out.write(match context.has_native_handles() {
        true => native_context(&context.devices[0])?,
        false => opencl::handle(&context),
    })
}

pub unsafe fn context_create_with_native_handle(
    native: NativeHandle,
    adapter: Ref<Adapter>,
    handles: &[ur::DeviceHandle],
    owned: Owned,
    out: Out<ur::ContextHandle>,
) -> Result<()> {
    // SAFETY: the program passes only device handles that are null or live.
    let devices = unsafe { objects::<Device>(handles, "an entry of phDevices") }?;
    let is_opencl = match devices.first() {
        Some(device) => !device.has_native_handles(),
        // SAFETY: a driver's context is an object too, so its first words can be read.
        None => unsafe { opencl::object::<Context>(native) }.is_ok(),
    };
    if is_opencl {
        // SAFETY: on an OpenCL platform, the program passes a live OpenCL context.
        let known = Known::OpenCl(unsafe { opencl::object::<Context>(native) }?);
        let context = known.object().clone();
        devices
            .iter()
            .try_for_each(|device| context.check_has(device))?;
        return known.import(&context, |context| context, owned, out);
    }

    let has_handle = |device: &&Arc<Device>| {
        device.has_native_handles() && native_context(device).is_ok_and(|own| own == native)
    };
    let found = match handles {
        [] => native_devices(&adapter).find(has_handle),
        _ => devices.iter().find(has_handle),
    };
    let found = found.ok_or_else(|| {
        error!(
            INVALID_CONTEXT,
            "hNativeContext ({native:#x}) is not a context that the devices work in"
        )
    })?;
    if owned.0 {
        bail!(
            UNSUPPORTED_FEATURE,
            "a primary context is shared by the whole process, and can only be borrowed"
        );
    }
    let found = [found.handle()];
    let handles = if handles.is_empty() { &found } else { handles };
    // SAFETY: each handle has been checked.
    unsafe { context_create(handles, None, out) }
}

pub fn sampler_get_native_handle(sampler: Ref<Sampler>, out: Out<NativeHandle>) -> Result<()> {
    export(&sampler, &sampler.context, out)
}

pub unsafe fn sampler_create_with_native_handle(
    native: NativeHandle,
    context: Ref<Context>,
    owned: Owned,
    out: Out<ur::SamplerHandle>,
) -> Result<()> {
    // SAFETY: the specification requires `native` to be a live native sampler.
    unsafe { known::<Sampler>(native, &context) }?.import(
        &context,
        |sampler| &sampler.context,
        owned,
        out,
    )
}

pub fn program_get_native_handle(program: Ref<Program>, out: Out<NativeHandle>) -> Result<()> {
    export(&program, &program.context, out)
}

pub unsafe fn program_create_with_native_handle(
    native: NativeHandle,
    context: Ref<Context>,
    owned: Owned,
    out: Out<ur::ProgramHandle>,
) -> Result<()> {
    // SAFETY: the specification requires `native` to be a live native program.
    unsafe { known::<Program>(native, &context) }?.import(
        &context,
        |program| &program.context,
        owned,
        out,
    )
}

pub fn kernel_get_native_handle(kernel: Ref<Kernel>, out: Out<NativeHandle>) -> Result<()> {
    export(&kernel, &kernel.program.context, out)
}

pub unsafe fn kernel_create_with_native_handle(
    native: NativeHandle,
    context: Ref<Context>,
    Optional(program): Optional<Program>,
    owned: Owned,
    out: Out<ur::KernelHandle>,
) -> Result<()> {
    if let Some(program) = program {
        context.check_owns(&program.context, "hProgram")?;
    }
    // SAFETY: the specification requires `native` to be a live native kernel.
    let kernel = unsafe { known::<Kernel>(native, &context) }?;
    kernel.import(&context, |kernel| &kernel.program.context, owned, out)
}
