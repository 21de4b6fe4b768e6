//! The built-in kernels of `ferrule_routines.h`.

mod array;
mod factorisations;
mod products;
mod refusals;
mod transforms;

use ur_api::routines::{Family, IL};

use super::portable::{built, from_il};
use crate::client::program::*;
use crate::client::*;

tests![the_program_has_the_kernels_that_the_device_reports];

/// What spoils a description, and the status that it then gets.
type Change<T> = (Status, fn(&mut T));

const ROUTES: [(Family, DeviceInfo); 3] = [
    (Family::Product, ext::DEVICE_INFO_PRODUCTS),
    (Family::Transform, ext::DEVICE_INFO_TRANSFORMS),
    (Family::Factorisation, ext::DEVICE_INFO_FACTORISATIONS),
];

fn program(f: &Fixture) -> Program {
    built(f, from_il(f, IL.map(u32::to_ne_bytes).as_flattened()))
}

/// Skips the test if the device lacks it.
fn built_in(f: &Fixture, family: Family) -> Kernel {
    match family {
        Family::Product => f.require_compiler(),
        _ if !f.is_on("cuda") => skip!("the adapter has no libraries"),
        _ => {}
    }
    let (_, query) = ROUTES.iter().find(|(it, _)| *it == family).unwrap();
    if f.device.text(*query).is_empty() {
        skip!(machine: "{}", f.device.text(ext::DEVICE_INFO_ROUTINES_DIAGNOSIS));
    }
    program(f).kernel(family.kernel_name().to_str().unwrap())
}

fn call<T: Copy>(kernel: &Kernel, description: &T, arrays: Vec<Argument>) -> Command<'static> {
    let mut bytes = vec![0; size_of::<T>()];
    // SAFETY: the vector has room for one `T`, and the adapter ignores its padding.
    unsafe { (bytes.as_mut_ptr().cast::<T>()).write_unaligned(*description) };
    let arguments = [vec![Argument::Value(bytes)], arrays].concat();
    launch(**kernel, Grid::line(1), arguments)
}

fn the_program_has_the_kernels_that_the_device_reports(f: &Fixture) {
    let program = program(f);
    let listed = program.text(ProgramInfo::KERNEL_NAMES);
    let diagnosis = f.device.text(ext::DEVICE_INFO_ROUTINES_DIAGNOSIS);
    for (family, query) in ROUTES {
        let (route, name) = (f.device.text(query), family.kernel_name());
        assert_eq!(listed.contains(name.to_str().unwrap()), !route.is_empty());
        if route.is_empty() {
            assert!(!diagnosis.is_empty());
            let mut kernel = KernelHandle::default();
            let status = ur!(urKernelCreate(*program, name.as_ptr(), &mut kernel));
            assert_eq!(status, Status::INVALID_KERNEL_NAME);
        }
    }
}
