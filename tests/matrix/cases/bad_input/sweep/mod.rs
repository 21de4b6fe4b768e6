//! Takes a valid call to each entry point, and makes each of its arguments wrong in turn.
//!
//! The entry points come from the dispatch tables, so a new one cannot be left out.

mod entry;
mod faults;
mod shared;
mod stage;
mod valid;

use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::cases::life::exit::at_exit;
use crate::cases::stand_in::stand_in;
use crate::client::*;
use crate::harness::worker::Skip;
use entry::{ENTRIES, Entry, Parameter, Value};
use faults::Fault;
use stage::Stage;
use valid::Role;

tests![every_entry_point_checks_every_argument];
tests![Alone:
    full_validation_catches_every_released_handle,
    no_entry_point_calls_a_driver_that_has_shut_down,
];

/// Finds the wrong forms of a call's valid arguments, each with the place where it goes.
type Spoil = fn(&Entry, &[(Role, Value)], &mut Vec<Stage>) -> Vec<(usize, Fault, Value)>;

fn every_entry_point_checks_every_argument(f: &Fixture) {
    sweep(f, |entry, valid, stages| {
        let mut other = Stage::new();
        let is_bound = |role| matches!(role, Role::Member | Role::Address);
        let bound = valid.iter().filter(|(role, _)| is_bound(*role)).count();
        let mut wrong = Vec::new();
        for (index, (parameter, (role, value))) in entry.parameters.iter().zip(valid).enumerate() {
            let stranger = other.get(stranger_to(parameter));
            let mut faults = faults::of(*role, value, parameter, stranger);
            if is_bound(*role) && bound > 1 {
                let (_, foreign) = valid::argument(&mut other, entry, parameter);
                faults.push((Fault::OtherContext, foreign));
            }
            faults.retain(|(fault, _)| !fault.is_allowed(entry, parameter));
            wrong.extend(
                faults
                    .into_iter()
                    .map(|(fault, value)| (index, fault, value)),
            );
        }
        stages.push(other);
        wrong
    });
}

fn full_validation_catches_every_released_handle() {
    // SAFETY: the process has no other thread yet.
    unsafe { std::env::set_var("UR_ENABLE_LAYERS", "UR_LAYER_FULL_VALIDATION") };
    sweep(&Fixture::new(), |entry, valid, _| {
        let mut released = Stage::new();
        let parameters = entry.parameters.iter().zip(valid).enumerate();
        let members = parameters.filter(|(_, (_, (role, _)))| *role == Role::Member);
        let mut gone = |parameter| valid::argument(&mut released, entry, parameter).1;
        members
            .map(|(index, (parameter, _))| (index, Fault::Released, gone(parameter)))
            .collect()
    });
}

fn no_entry_point_calls_a_driver_that_has_shut_down() {
    let driver = stand_in();
    let (handlers, f, mut calls) = (at_exit(), Fixture::new(), Vec::new());
    for entry in ENTRIES.iter().filter(|entry| is_implemented(&f, entry)) {
        let mut stage = ManuallyDrop::new(Stage::new());
        let argument = |parameter| valid::argument(&mut stage, entry, parameter).1;
        let values = AssertUnwindSafe(|| entry.parameters.iter().map(argument).collect());
        if let Ok(values) = catch_unwind::<_, Vec<_>>(values) {
            calls.push((entry, values));
        }
    }
    let device = f.device;
    handlers.push(Box::new(move || {
        assert!(calls.len() > 150);
        calls.retain_mut(|(entry, values)| {
            let before = driver.census().calls;
            entry.call(values);
            // Whatever it deferred runs too.
            ur!(urDeviceWaitExp(device));
            driver.census().calls != before
        });
        let names: Vec<_> = calls.iter().map(|(entry, ..)| entry.name).collect();
        assert!(names.is_empty(), "{names:?}");
    }));
}

fn sweep(f: &Fixture, spoil: Spoil) {
    let (mut calls, mut left_out, mut accepted) = (0, Vec::new(), Vec::new());
    let implemented: Vec<_> = ENTRIES
        .iter()
        .filter(|entry| is_implemented(f, entry))
        .collect();
    for entry in &implemented {
        case!("{}", entry.name);
        match catch_unwind(AssertUnwindSafe(|| try_calls(entry, spoil, &mut accepted))) {
            Ok(made) => calls += made,
            Err(skip) => {
                let Skip { reason, .. } = *skip.downcast().expect("only a skip unwinds");
                left_out.push(format!("{}: {reason}", entry.name));
            }
        }
    }
    assert!(accepted.is_empty(), "{}", accepted.join("\n"));
    let (all, swept) = (implemented.len(), implemented.len() - left_out.len());
    println!("{calls} bad calls, around valid calls to {swept} of {all} entry points");
    let offers_all = f.device.flag(DeviceInfo::VIRTUAL_MEMORY_SUPPORT)
        && f.device.info::<u32>(DeviceInfo::PARTITION_MAX_SUB_DEVICES) > 1
        && !f.device.text(ext::DEVICE_INFO_COMPILER).is_empty();
    // Only CUDA and HIP have graphs, and they cannot be partitioned.
    left_out.retain(|reason| !reason.contains("have graphs"));
    assert!(left_out.is_empty() || !offers_all, "{left_out:#?}");
}

/// A handle of another kind than the parameter takes.
fn stranger_to(parameter: &Parameter) -> &'static str {
    match parameter.kind() {
        "ContextHandle" => "device",
        _ => "context",
    }
}

/// Only a function that is implemented looks at the kind of its handle. It need not be offered.
fn is_implemented(f: &Fixture, entry: &Entry) -> bool {
    let wrong_kind = |parameter: &Parameter| {
        let stranger = match stranger_to(parameter) {
            "device" => f.device.0 as usize,
            _ => f.context.0.0 as usize,
        };
        match (parameter.kind(), parameter.is_pointer()) {
            (_, true) => Value::pointer_to([stranger; 32]),
            (kind, _) if kind.ends_with("Handle") => Value::word(stranger),
            _ => Value::word(1),
        }
    };
    if entry.name == "urAdapterGet" {
        return true;
    }
    let mut values: Vec<_> = entry.parameters.iter().map(wrong_kind).collect();
    let status = entry.call(&mut values);
    assert_ne!(status, Status::SUCCESS, "{}", entry.name);
    status != Status::UNSUPPORTED_FEATURE
}

/// Makes the bad calls and then the valid one, and returns how many were bad.
fn try_calls(entry: &Entry, spoil: Spoil, accepted: &mut Vec<String>) -> usize {
    let (mut stage, mut others) = (Stage::new(), Vec::new());
    for (word, kind) in [
        ("USMHostAlloc", Kind::Host),
        ("USMSharedAlloc", Kind::Shared),
    ] {
        if entry.is(&[word]) && !stage.f.supports(kind) {
            skip!("the device has no {kind:?} USM");
        }
    }
    let parameters = entry.parameters.iter();
    let valid: Vec<_> = parameters
        .map(|parameter| valid::argument(&mut stage, entry, parameter))
        .collect();
    let wrong = spoil(entry, &valid, &mut others);
    let is_result =
        |&at: &usize| valid[at].0 == Role::Pointer && entry.parameters[at].is_writable();
    let results: Vec<_> = (0..valid.len()).filter(is_result).collect();
    let mut valid: Vec<_> = valid.into_iter().map(|(_, value)| value).collect();

    let (references, unspoilt) = (stage.references(), status_of_valid(entry));
    let mut unrefused = Vec::new();
    for (index, fault, value) in &wrong {
        let parameter = &entry.parameters[*index];
        let case = format!("{}.{}: {fault:?}", entry.name, parameter.name);
        match fault {
            Fault::Huge => case!("{case} {value:x?}"),
            _ => case!("{case}"),
        }
        let mut given = valid.clone();
        given[*index] = value.clone();
        let mut values = given.clone();
        let status = entry.call(&mut values);
        let is_refusal = match fault {
            _ if [Status::SUCCESS, Status::UNKNOWN, unspoilt].contains(&status) => false,
            _ if parameter.is_pointer() => true,
            Fault::Null
                if parameter.name.starts_with('h') && !parameter.name.starts_with("hImage") =>
            {
                status == Status::INVALID_NULL_HANDLE
            }
            Fault::Undefined => status == Status::INVALID_ENUMERATION,
            _ => true,
        };
        if !is_refusal {
            unrefused.push(format!("{case} gave {status:?}"));
        } else if unrefused.is_empty() {
            let is_written = |&at: &usize| values[at] != given[at];
            assert!(!results.iter().any(is_written), "{case} wrote a result");
            assert_eq!(stage.references(), references, "{case}");
        }
    }
    if !unrefused.is_empty() {
        // What it accepted may have left the stage in any state.
        std::mem::forget((stage, others));
        accepted.append(&mut unrefused);
        return 0;
    }
    stage.assert_untouched();
    others.iter().for_each(Stage::assert_untouched);

    let given = valid.clone();
    let status = entry.call(&mut valid);
    if status != unspoilt {
        stage::offered(status);
    }
    stage.finish();
    for at in results {
        if valid[at] != given[at] {
            release(&entry.parameters[at], valid[at].words()[0] as _);
        }
    }
    wrong.len()
}

fn status_of_valid(entry: &Entry) -> Status {
    match entry.name {
        "urProgramGetFunctionPointer" => Status::FUNCTION_ADDRESS_NOT_AVAILABLE,
        _ => Status::SUCCESS,
    }
}

/// Releases a result, if it is counted.
fn release(parameter: &Parameter, handle: *mut std::ffi::c_void) {
    macro_rules! counted {
        ($($kind:ident)*) => {$(
            if parameter.kind() == stringify!($kind) {
                drop(Owned($kind(handle)));
            }
        )*};
    }
    counted!(
        AdapterHandle ContextHandle DeviceHandle EventHandle ExpCommandBufferHandle KernelHandle
        MemHandle PhysicalMemHandle ProgramHandle QueueHandle SamplerHandle UsmPoolHandle
    );
}
