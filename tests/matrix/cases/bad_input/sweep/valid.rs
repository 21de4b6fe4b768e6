//! A valid argument for each parameter, chosen by its type and its name.

use std::ffi::{CStr, c_void};

use super::entry::{ENTRIES, Entry, Parameter, Value};
use super::stage::{self, FORMAT, SIZE, Stage, image_description};
use crate::client::program::*;
use crate::client::*;
use crate::kernels::spirv::KERNELS;

/// What an argument is, which decides how it can be wrong.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The handle of an adapter, a platform or a device, or a list of one.
    Root,
    /// The handle of a context or of something in it, or a list of one.
    Member,
    /// An address that a context knows.
    Address,
    /// A size, an offset or a pitch, three of them, or a list of one.
    Size,
    Count,
    Enumerator,
    /// It begins with `stype`. If `true`, flags or an enumerator follow `pNext`.
    Structure(bool),
    Pointer,
    /// The adapter cannot check it, or no value is wrong.
    Trusted,
}

use Role::*;

pub fn argument(stage: &mut Stage, entry: &Entry, parameter: &Parameter) -> (Role, Value) {
    let (kind, name) = (parameter.kind(), parameter.name);
    let is_list = match name {
        "phDevices" => entry.name != "urDeviceGet",
        "phEventWaitList" | "phPrograms" | "phMemList" | "phKernelAlternatives" => true,
        _ => false,
    };
    if kind.ends_with("Handle") && (is_list || !parameter.is_pointer()) {
        let (role, handle) = handle(stage, entry, parameter);
        return match is_list {
            true => (role, Value::pointer_to(handle)),
            false => (role, Value::word(handle)),
        };
    }
    match parameter.is_pointer() {
        true => structure(stage, kind).unwrap_or_else(|| pointer(stage, entry, parameter)),
        false => scalar(stage, entry, parameter),
    }
}

fn handle(stage: &mut Stage, entry: &Entry, parameter: &Parameter) -> (Role, usize) {
    let is_target = parameter.name.contains("Dst");
    let object = match parameter.kind() {
        "AdapterHandle" => return (Root, stage.get("adapter")),
        "PlatformHandle" => return (Root, stage.get("platform")),
        "DeviceHandle" => return (Root, stage.get("device")),
        "NativeHandle" => return (Trusted, native_handle(stage, entry)),
        "ExpImageMemNativeHandle" => {
            if entry.is(&["ampledImageCreate"]) {
                stage.require_image_handles();
            }
            return (Address, stage.get("image memory"));
        }
        "ExpImageNativeHandle" => return (Address, stage.get("image handle")),
        "ContextHandle" => "context",
        "QueueHandle" => "queue",
        "EventHandle" if entry.is(&["IPC"]) => "shared event",
        "EventHandle" => "event",
        "ExpExternalMemHandle" => "external memory",
        "ExpExternalSemaphoreHandle" => "semaphore",
        "PhysicalMemHandle" if entry.is(&["IPCClose"]) => "opened physical memory",
        "PhysicalMemHandle" if entry.is(&["IPC"]) => "shared physical memory",
        "SamplerHandle" => "sampler",
        "PhysicalMemHandle" => "physical memory",
        "UsmPoolHandle" => "pool",
        "MemHandle" if entry.is(&["Image"]) && is_target => "other image",
        "MemHandle" if entry.is(&["Image"]) => "image",
        "MemHandle" if is_target => "other buffer",
        "MemHandle" => "buffer",
        "ProgramHandle" if entry.is(&["ProgramBuild", "Compile"]) => "unbuilt program",
        "ProgramHandle" if entry.is(&["Link"]) => "compiled program",
        "ProgramHandle" if entry.is(&["Global"]) => "program with a global",
        "ProgramHandle" if entry.is(&["Specialization"]) => "program with a constant",
        "ProgramHandle" => "program",
        "KernelHandle" if parameter.is_pointer() => "flip",
        "KernelHandle" if entry.is(&["AppendKernelLaunchExp"]) => "count",
        "KernelHandle" => "axpb",
        "ExpCommandBufferHandle" if parameter.name.contains("Child") => "child recording",
        "ExpCommandBufferHandle" if entry.is(&["Append", "Finalize"]) => "open recording",
        "ExpCommandBufferHandle" if entry.is(&["Update"]) => "recording of a launch",
        "ExpCommandBufferHandle" => "recording",
        "ExpCommandBufferCommandHandle" => "recorded launch",
        other => unreachable!("the stage has no {other}"),
    };
    (Member, stage.get(object))
}

/// What the matching `ur*GetNativeHandle` gives.
fn native_handle(stage: &mut Stage, import: &Entry) -> usize {
    let made = import.parameters.last().expect("a result");
    let is_export = |entry: &&Entry| {
        entry.name.ends_with("GetNativeHandle") && entry.parameters[0].kind() == made.kind()
    };
    let export = ENTRIES.iter().find(is_export).expect("an export");
    let arguments = export.parameters.iter();
    let mut values: Vec<_> = arguments
        .map(|parameter| argument(stage, import, parameter).1)
        .collect();
    stage::offered(export.call(&mut values));
    values.last_mut().expect("a result").words()[0]
}

fn scalar(stage: &mut Stage, entry: &Entry, parameter: &Parameter) -> (Role, Value) {
    extern "C" fn nothing() {}
    let (role, word) = match (parameter.kind(), parameter.name) {
        ("RectOffset", _) => return (Size, Value::Direct([0; 3])),
        ("RectRegion", _) => return (Size, Value::Direct([8, 4, 2])),
        ("bool", _) => (Trusted, 0),
        ("u64", "offset") => (Size, 0),
        ("u64", "size") => (Size, 64),
        ("u64", _) => (Trusted, 1),
        ("usize", name) if name.starts_with("ipc") => (Size, stage.get("handle size")),
        ("usize", "size") if entry.is(&["External"]) => (Size, SIZE),
        ("u32", "numArgs") => (Count, 4),
        ("u32", _) => (Count, 1),
        ("usize", "size") if entry.is(&["VirtualMem", "PhysicalMem"]) => {
            (Size, stage.get("granule"))
        }
        ("usize", "size") if entry.is(&["Register", "Import"]) => (Size, SIZE),
        ("usize", "length") => (Size, KERNELS.len()),
        ("usize", "propSize") => (Size, 256),
        ("usize", "patternSize" | "height") => (Size, 4),
        ("usize", "width") => (Size, 8),
        ("usize", name) if name.ends_with("ffset") => (Size, 0),
        ("usize", name) if name.ends_with("licePitch") => (Size, 256),
        ("usize", _) => (Size, 64),
        (kind, _) if kind.ends_with("Callback") => (Pointer, nothing as *const () as usize),
        (_, name) if name.starts_with("pfn") => (Pointer, nothing as *const () as usize),
        (kind, _) => (Enumerator, enumerator(entry, kind) as usize),
    };
    (role, Value::word(word))
}

fn enumerator(entry: &Entry, kind: &str) -> u32 {
    match kind {
        "AdapterInfo" => AdapterInfo::BACKEND.0,
        "PlatformInfo" => PlatformInfo::NAME.0,
        "DeviceType" => DeviceType::ALL.0,
        "LoggerLevel" => LoggerLevel::QUIET.0,
        "MapFlags" => MapFlags::READ.bits(),
        "MemFlags" if entry.is(&["ImageCreate"]) => MemFlags::ALLOC_COPY_HOST_POINTER.bits(),
        "UsmAllocInfo" => UsmAllocInfo::SIZE.0,
        "UsmPoolInfo" => UsmPoolInfo::RELEASE_THRESHOLD_EXP.0,
        "VirtualMemAccessFlags" => VirtualMemAccessFlags::READ_WRITE.bits(),
        "VirtualMemGranularityInfo" => VirtualMemGranularityInfo::MINIMUM.0,
        "ExpImageCopyFlags" => ExpImageCopyFlags::HOST_TO_DEVICE.bits(),
        "ExpImageCopyInputTypes" => ExpImageCopyInputTypes::MEM_TO_IMAGE.0,
        _ => 0,
    }
}

fn pointer(stage: &mut Stage, entry: &Entry, parameter: &Parameter) -> (Role, Value) {
    let text = |text: &CStr| (Pointer, Value::word(text.as_ptr() as usize));
    let object = match parameter.name {
        "pFrontendOption" | "pOptions" => return text(c""),
        "pKernelName" | "pFunctionName" => return text(c"axpb"),
        "name" | "pGlobalVariableName" => return text(c"counters"),
        "pIL" => return (Pointer, Value::word(KERNELS.as_ptr() as usize)),
        "ppBinaries" => return (Pointer, Value::pointer_to(stage.get("binary"))),
        "pLengths" => return (Size, Value::pointer_to(stage.f.binary("axpb").len())),
        "pGlobalWorkSize" | "pLocalWorkSize" => return (Size, Value::pointer_to(16usize)),
        "pUserData" | "pData" | "data" => return (Trusted, Value::word(0)),
        "pStart" if entry.is(&["Reserve"]) => return (Trusted, Value::word(0)),
        "pStart" if entry.is(&["MemFree", "MemMap"]) => "reservation",
        "pStart" => "mapping",
        "pMappedPtr" => "map",
        "pHostMem" if entry.is(&["Unregister"]) => "registered",
        "pMem" if entry.is(&["USMRelease"]) => "imported",
        "pMem" if entry.is(&["USMImport"]) => "host",
        "pMem" if entry.is(&["IPCGet"]) => "shared usm",
        "pMem" if entry.is(&["IPCClose"]) => "opened usm",
        "pMem" if entry.is(&["MemoryExport"]) => "exportable",
        "pMem" if entry.is(&["FreeMapped"]) => "external mapping",
        "pIPCMemHandleData" if entry.is(&["Open"]) => {
            return (Pointer, Value::word(stage.get("peer's memory handle")));
        }
        name @ ("pIPCMemHandleData" | "pIPCPhysMemHandleData" | "pIPCEventHandleData") => {
            let role = if entry.is(&["Open"]) {
                Pointer
            } else {
                Address
            };
            return (role, Value::word(stage.get(name)));
        }
        "pMem" | "pMemory" => "usm",
        "pDst" if entry.is(&["Bindless"]) => "image memory",
        "pDst" if entry.is(&["USM"]) => "usm",
        "pSrc" if entry.is(&["USM"]) => "other usm",
        "pDst" | "pSrc" | "pHost" | "pHostMem" => "host",
        // A result, or an input for which zeroes will do.
        _ => return (Pointer, Value::pointer_to([0usize; 32])),
    };
    let role = if object == "host" { Pointer } else { Address };
    (role, Value::word(stage.get(object)))
}

fn structure(stage: &mut Stage, kind: &str) -> Option<(Role, Value)> {
    macro_rules! defaults {
        ($has_flags:literal: $($ty:ident)*) => {$(
            if kind == stringify!($ty) {
                return Some((Structure($has_flags), Value::pointer_to($ty::default())));
            }
        )*};
    }
    defaults!(true:
        ContextProperties ExpAsyncUsmAllocProperties ExpEnqueueExtProperties ExpEventDesc
        ExpEnqueueNativeCommandProperties ExpHostTaskProperties ExpUsmHostAllocRegisterProperties
        KernelLaunchExtProperties PhysicalMemProperties QueueProperties UsmDesc UsmPoolDesc
    );
    defaults!(false:
        BufferProperties ContextNativeProperties DeviceNativeProperties EventNativeProperties
        ExpCommandBufferDesc KernelExecInfoProperties KernelNativeProperties MemNativeProperties
        PlatformNativeProperties ProgramNativeProperties ProgramProperties QueueNativeDesc
        QueueNativeProperties SamplerDesc SamplerNativeProperties
    );
    let value = match kind {
        "ImageFormat" => return Some((Enumerator, Value::pointer_to(FORMAT))),
        "ImageDesc" => return Some((Structure(true), Value::pointer_to(image_description()))),
        "ExpKernelArgProperties" => return Some((Structure(true), kernel_arguments(stage))),
        "SpecializationConstantInfo" => {
            let constant = SpecializationConstantInfo {
                id: 0,
                size: 4,
                p_value: WORD.cast(),
            };
            return Some((Pointer, Value::pointer_to(constant)));
        }
        "ExpExternalMemDesc" => Value::pointer_to(ExpExternalMemDesc {
            p_next: stage.get("memory descriptor") as _,
            ..Default::default()
        }),
        "ExpExternalSemaphoreDesc" => Value::pointer_to(ExpExternalSemaphoreDesc {
            p_next: stage.get("semaphore descriptor") as _,
            ..Default::default()
        }),
        "BufferRegion" => Value::pointer_to(BufferRegion {
            size: 64,
            ..Default::default()
        }),
        "ExpImageCopyRegion" => Value::pointer_to(ExpImageCopyRegion {
            copy_extent: rect::region([8, 4, 2]),
            ..Default::default()
        }),
        "DeviceBinary" => Value::pointer_to(DeviceBinary {
            p_device_target_spec: match stage.f.platform.info(PlatformInfo::BACKEND) {
                Backend::CUDA => c"nvptx64".as_ptr(),
                Backend::HIP => c"amdgcn".as_ptr(),
                _ => c"spir64".as_ptr(),
            },
            ..Default::default()
        }),
        "DevicePartitionProperties" => {
            stage.f.require_partitions();
            Value::pointer_to(DevicePartitionProperties {
                p_properties: &DevicePartitionProperty {
                    ty: DevicePartition::BY_COUNTS,
                    value: DevicePartitionValue { count: 1 },
                },
                prop_count: 1,
                ..Default::default()
            })
        }
        "ExpCommandBufferUpdateKernelLaunchDesc" => {
            Value::pointer_to(ExpCommandBufferUpdateKernelLaunchDesc {
                h_command: ExpCommandBufferCommandHandle(stage.get("recorded launch") as _),
                new_work_dim: 1,
                ..Default::default()
            })
        }
        _ => return None,
    };
    Some((Structure(false), value))
}

const WORD: *const u32 = &3;

fn kernel_arguments(stage: &mut Stage) -> Value {
    let mut raw: [_; 4] = raw_arguments(&stage.arguments()).try_into().ok().unwrap();
    for by_value in &mut raw[2..] {
        by_value.value.value = WORD.cast::<c_void>();
    }
    Value::pointer_to(raw)
}
