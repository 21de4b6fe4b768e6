//! Creating, building and querying programs. Every list and string must be as long as it is said to be.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use ur_api::ur::{self, ProgramBuildInfo, ProgramInfo};
use ur_api::{Error, InfoOut, Result, bail, ensure};

use super::args::{FromRaw, Out, list, objects};
use super::unanswered;
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::program::{Metadata, Program, Target};

pub unsafe fn program_create_with_il(
    context: Ref<Context>,
    il: NonNull<u8>,
    length: usize,
    properties: *const ur::ProgramProperties,
    out: Out<ur::ProgramHandle>,
) -> Result<()> {
    // SAFETY: the specification requires `length` bytes at `il`, and null or valid properties.
    let (il, metadata) = unsafe { (list(il.as_ptr(), length, "pIL")?, metadata(properties)?) };
    ensure!(length != 0, INVALID_SIZE, "length is 0");
    out.write(Program::from_il(context.share(), il, metadata)?.into_handle())
}

pub unsafe fn program_create_with_binary(
    context: Ref<Context>,
    count: u32,
    devices: *mut ur::DeviceHandle,
    lengths: *mut usize,
    binaries: *mut *const u8,
    properties: *const ur::ProgramProperties,
    out: Out<ur::ProgramHandle>,
) -> Result<()> {
    ensure!(
        !devices.is_null() && !lengths.is_null() && !binaries.is_null(),
        INVALID_NULL_POINTER,
        "phDevices, pLengths or ppBinaries is null"
    );
    // SAFETY: the specification requires `count` valid entries in each list, and valid properties.
    unsafe {
        let lengths = list(lengths, count as usize, "pLengths")?;
        let binaries = list(binaries, count as usize, "ppBinaries")?;
        let devices = devices_of(&context, count, devices)?;
        let metadata = metadata(properties)?;
        let mut targets = Vec::new();
        for ((device, binary), length) in devices.into_iter().zip(binaries).zip(lengths) {
            ensure!(*length != 0, INVALID_SIZE, "an entry of pLengths is 0");
            let parts =
                ferrule_jit::bundle::unpack(list(*binary, *length, "an entry of ppBinaries")?)?;
            targets.push(Target::new(
                device,
                parts.into_iter().map(Arc::from).collect(),
            ));
        }
        out.write(Program::new(context.share(), targets, metadata).into_handle())
    }
}

pub fn program_retain(program: Ref<Program>) -> Result<()> {
    program.retain();
    Ok(())
}

pub fn program_release(program: Ref<Program>) -> Result<()> {
    program.release().map(drop)
}

pub unsafe fn program_set_specialization_constants(
    program: Ref<Program>,
    (count, constants): (u32, *const ur::SpecializationConstantInfo),
) -> Result<()> {
    ensure!(
        !constants.is_null(),
        INVALID_NULL_POINTER,
        "pSpecConstants is null"
    );
    ensure!(count != 0, INVALID_SIZE, "count is 0");
    ensure!(
        program
            .context
            .devices
            .iter()
            .all(|device| device.specialises()),
        UNSUPPORTED_FEATURE,
        "the device takes no specialisation constants"
    );
    let mut values = Vec::new();
    // SAFETY: the specification requires `count` constants, each with `size` readable bytes.
    unsafe {
        for constant in list(constants, count as usize, "pSpecConstants")? {
            ensure!(
                !constant.p_value.is_null(),
                INVALID_VALUE,
                "constant {} has no value",
                constant.id
            );
            values.push((
                constant.id,
                list(constant.p_value.cast(), constant.size, "pValue")?,
            ));
        }
    }
    program.specialise(&values)
}

pub fn program_build(
    context: Ref<Context>,
    program: Ref<Program>,
    options: Option<&CStr>,
) -> Result<()> {
    context.check_owns(&program.context, "hProgram")?;
    program.build(&program.devices(), &text(options))
}

pub unsafe fn program_build_exp(
    program: Ref<Program>,
    count: u32,
    devices: *mut ur::DeviceHandle,
    _: ur::ExpProgramFlags,
    options: Option<&CStr>,
) -> Result<()> {
    // SAFETY: the specification requires `devices` to point to `count` live handles.
    let devices = unsafe { devices_of(&program.context, count, devices) }?;
    program.build(&devices, &text(options))
}

pub fn program_compile(
    context: Ref<Context>,
    program: Ref<Program>,
    options: Option<&CStr>,
) -> Result<()> {
    context.check_owns(&program.context, "hProgram")?;
    program.compile(&program.devices(), &text(options))
}

pub unsafe fn program_compile_exp(
    program: Ref<Program>,
    count: u32,
    devices: *mut ur::DeviceHandle,
    _: ur::ExpProgramFlags,
    options: Option<&CStr>,
) -> Result<()> {
    // SAFETY: the specification requires `devices` to point to `count` live handles.
    let devices = unsafe { devices_of(&program.context, count, devices) }?;
    program.compile(&devices, &text(options))
}

pub unsafe fn program_link(
    context: Ref<Context>,
    inputs: &[ur::ProgramHandle],
    options: Option<&CStr>,
    out: Out<ur::ProgramHandle>,
) -> Result<()> {
    // SAFETY: the specification requires the input programs to be live.
    unsafe { link(&context, None, inputs, options, out) }
}

pub unsafe fn program_link_exp(
    context: Ref<Context>,
    count: u32,
    devices: *mut ur::DeviceHandle,
    _: ur::ExpProgramFlags,
    inputs: &[ur::ProgramHandle],
    options: Option<&CStr>,
    out: Out<ur::ProgramHandle>,
) -> Result<()> {
    // SAFETY: the specification requires `count` live devices, and live input programs.
    unsafe {
        link(
            &context,
            Some(devices_of(&context, count, devices)?),
            inputs,
            options,
            out,
        )
    }
}

pub fn program_get_function_pointer(
    device: Ref<Device>,
    program: Ref<Program>,
    name: &CStr,
    _: Out<*mut c_void>,
) -> Result<()> {
    program.target(&device)?.loaded()?.kernel(name)?;
    bail!(
        FUNCTION_ADDRESS_NOT_AVAILABLE,
        "kernels cannot call {name:?} through a pointer"
    )
}

pub unsafe fn program_get_info(
    program: Ref<Program>,
    query: ProgramInfo,
    out: InfoOut,
) -> Result<()> {
    let targets = &program.targets();
    match query {
        ProgramInfo::REFERENCE_COUNT => out.value(program.references()),
        ProgramInfo::CONTEXT => out.value(program.context.handle()),
        ProgramInfo::NUM_DEVICES => out.value(targets.len() as u32),
        ProgramInfo::DEVICES => out.list(
            &targets
                .iter()
                .map(|target| target.device.handle())
                .collect::<Vec<_>>(),
        ),
        ProgramInfo::IL => out.list(program.il.as_ref().map_or(&[], |il| &il.original)),
        ProgramInfo::BINARY_SIZES => out.list(
            &targets
                .iter()
                .map(|target| target.binary().len())
                .collect::<Vec<_>>(),
        ),
        // SAFETY: the caller has made room for each binary, as `BINARY_SIZES` told it to.
        ProgramInfo::BINARIES => unsafe {
            out.scatter(&targets.iter().map(Target::binary).collect::<Vec<_>>())
        },
        ProgramInfo::NUM_KERNELS => out.value(program.kernel_names()?.len()),
        ProgramInfo::KERNEL_NAMES => out.text(&program.kernel_names()?.join(";")),
        _ => unanswered(query),
    }
}

pub fn program_get_build_info(
    program: Ref<Program>,
    device: Ref<Device>,
    query: ProgramBuildInfo,
    out: InfoOut,
) -> Result<()> {
    let build = program.target(&device)?.build.lock();
    match query {
        ProgramBuildInfo::STATUS => out.value(build.stage.status()),
        ProgramBuildInfo::OPTIONS => out.text(&build.options),
        ProgramBuildInfo::LOG => out.text(&build.stage.log()),
        ProgramBuildInfo::BINARY_TYPE => out.value(build.stage.binary_type()),
        _ => unanswered(query),
    }
}

fn text(options: Option<&CStr>) -> Cow<'_, str> {
    options.unwrap_or_default().to_string_lossy()
}

/// A link that fails still gives a program, which holds the log.
unsafe fn link(
    context: &Arc<Context>,
    devices: Option<Vec<Arc<Device>>>,
    inputs: &[ur::ProgramHandle],
    options: Option<&CStr>,
    out: Out<ur::ProgramHandle>,
) -> Result<()> {
    let combine = || {
        ensure!(!inputs.is_empty(), INVALID_SIZE, "count is 0");
        // SAFETY: our caller passes only program handles that are null or live.
        let inputs = unsafe { objects::<Program>(inputs, "an entry of phPrograms") }?;
        inputs
            .iter()
            .try_for_each(|input| context.check_owns(&input.context, "an entry of phPrograms"))?;
        Program::combine(
            context.clone(),
            &devices.unwrap_or_else(|| inputs[0].devices()),
            &inputs,
        )
    };
    let program = combine();
    out.write(program.clone().map(Object::into_handle).unwrap_or_default())?;
    let program = program?;
    program
        .build(&program.devices(), &text(options))
        .map_err(|error| match error.status() {
            ur::Status::PROGRAM_BUILD_FAILURE => {
                Error::new(ur::Status::PROGRAM_LINK_FAILURE, error.to_string())
            }
            _ => error,
        })
}

unsafe fn devices_of(
    context: &Context,
    count: u32,
    handles: *mut ur::DeviceHandle,
) -> Result<Vec<Arc<Device>>> {
    ensure!(count != 0, INVALID_SIZE, "numDevices is 0");
    // SAFETY: our caller passes null, or `count` device handles that are null or live.
    let devices = unsafe {
        objects::<Device>(
            list(handles, count as usize, "phDevices")?,
            "an entry of phDevices",
        )
    }?;
    devices
        .iter()
        .try_for_each(|device| context.check_has(device))?;
    Ok(devices)
}

unsafe fn metadata(properties: *const ur::ProgramProperties) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    // SAFETY: our caller passes null or valid properties, and an entry's type says what it holds.
    unsafe {
        let properties: Option<ur::ProgramProperties> =
            FromRaw::from_raw(properties, "pProperties")?;
        let ur::ProgramProperties {
            count, p_metadatas, ..
        } = properties.unwrap_or_default();
        ensure!(
            count != 0 || p_metadatas.is_null(),
            INVALID_SIZE,
            "pMetadatas has no entries"
        );
        for entry in list(p_metadatas, count as usize, "pMetadatas")? {
            if entry.ty == ur::ProgramMetadataType::BYTE_ARRAY {
                let name: &CStr = FromRaw::<*const c_char>::from_raw(entry.p_name, "pName")?;
                metadata.add(name, list(entry.value.p_data.cast(), entry.size, "pData")?);
            }
        }
    }
    Ok(metadata)
}
