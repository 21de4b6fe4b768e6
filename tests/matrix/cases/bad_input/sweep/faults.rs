//! The ways in which one argument can be wrong, and where the specification allows them.

use super::super::UNKNOWN;
use super::entry::{Entry, Parameter, Value};
use super::valid::Role;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Null,
    NullEntry,
    WrongKind,
    OtherContext,
    Released,
    /// A size past any memory, or one that wraps around.
    Huge,
    /// A list that is said to be empty.
    Zero,
    Undefined,
    WrongStype,
}

use Fault::*;

/// What is no fault: a parameter of any function or of one, and after `!`, an exception to that.
const ALLOWED: &[(Fault, &str)] = &[
    (
        Null,
        "phEvent !urEnqueueTimestampRecordingExp.phEvent pSyncPoint phCommand launchPropList
         pProperties !urDevicePartition.pProperties pUSMDesc pOptions urQueueGetNativeHandle.pDesc
         pPropSizeRet pNumAdapters pNumPlatforms pNumDevices pNumDevicesRet pGlobalVariableSizeRet
         pDeviceTimestamp pHostTimestamp pLocalWorkSize pGlobalWorkOffset
         !urKernelGetSuggestedLocalWorkSize.pGlobalWorkOffset
         !urKernelGetSuggestedLocalWorkSizeWithArgs.pGlobalWorkOffset
         urUSMPoolGetInfoExp.pPropValue urBindlessImagesImageGetInfoExp.pPropValue
         pool urEnqueueUSMDeviceAllocExp.pPool urEnqueueUSMSharedAllocExp.pPool
         urEnqueueUSMHostAllocExp.pPool urEnqueueUSMFreeExp.pPool
         urKernelCreateWithNativeHandle.hProgram urQueueCreateWithNativeHandle.hDevice
         urIPCGetMemHandleExp.ppIPCMemHandleData urIPCGetMemHandleExp.pIPCMemHandleDataSizeRet
         urMemGetNativeHandle.hDevice urVirtualMemGranularityGetInfo.hDevice",
    ),
    (
        Huge,
        "propSize allocationSize minBytesToKeep elementSizeBytes
         urKernelGetSuggestedLocalWorkSize.pGlobalWorkSize
         urKernelGetSuggestedLocalWorkSizeWithArgs.pGlobalWorkSize",
    ),
    (
        Zero,
        "numMemsInMemList urContextCreateWithNativeHandle.numDevices
         urKernelGetSuggestedLocalWorkSizeWithArgs.numArgs",
    ),
    // The answer is that no such group fits.
    (
        Huge,
        "urKernelSuggestMaxCooperativeGroupCount.pLocalWorkSize
         urKernelSuggestMaxCooperativeGroupCount.dynamicSharedMemorySize",
    ),
    // The answer is that the format is not supported.
    (
        Undefined,
        "urBindlessImagesGetImageMemoryHandleTypeSupportExp.pImageFormat
         urBindlessImagesGetImageUnsampledHandleSupportExp.pImageFormat
         urBindlessImagesGetImageSampledHandleSupportExp.pImageFormat",
    ),
    // Releasing what was never imported does nothing.
    (
        OtherContext,
        "urUSMReleaseExp.hContext urUSMReleaseExp.pMem",
    ),
];

impl Fault {
    pub fn is_allowed(self, entry: &Entry, parameter: &Parameter) -> bool {
        let is_listed = |name: &str| {
            let lists = ALLOWED.iter().filter(|(fault, _)| *fault == self);
            let mut names = lists.flat_map(|(_, names)| names.split_whitespace());
            names.any(|allowed| allowed == name)
        };
        let full = format!("{}.{}", entry.name, parameter.name);
        (is_listed(parameter.name) || is_listed(&full)) && !is_listed(&format!("!{full}"))
    }
}

/// Each wrong form of `valid` that needs no other object than `stranger`, a handle of another kind.
pub fn of(
    role: Role,
    valid: &Value,
    parameter: &Parameter,
    stranger: usize,
) -> Vec<(Fault, Value)> {
    let with = |index: usize, word: usize| {
        let mut value = valid.clone();
        value.words()[index] = word;
        value
    };
    let mut faults = Vec::new();
    match role {
        Role::Root | Role::Member => {
            faults.push((WrongKind, with(0, stranger)));
            faults.extend(parameter.is_pointer().then(|| (NullEntry, with(0, 0))));
        }
        Role::Size => {
            let count = if parameter.kind().starts_with("Rect") {
                3
            } else {
                1
            };
            for huge in [1 << 57, 1 << 63, usize::MAX - 63, usize::MAX] {
                faults.extend((0..count).map(|index| (Huge, with(index, huge))));
            }
        }
        Role::Count => faults.push((Zero, with(0, 0))),
        Role::Enumerator => faults.push((Undefined, with(0, UNKNOWN as usize))),
        Role::Structure(has_flags) => {
            faults.push((WrongStype, with(0, UNKNOWN as usize)));
            faults.extend(has_flags.then(|| (Undefined, with(2, UNKNOWN as usize))));
        }
        Role::Address | Role::Pointer => {}
        Role::Trusted => return faults,
    }
    if parameter.is_pointer() || !matches!(role, Role::Size | Role::Count | Role::Enumerator) {
        faults.push((Null, Value::word(0)));
    }
    faults
}
