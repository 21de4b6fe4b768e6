//! A product, transform or factorisation: the launch of a built-in kernel.

mod array;
mod description;
mod portable;

use std::mem;
use std::sync::Arc;

use ferrule_trace::{Activity, Stopwatch};
use smallvec::SmallVec;
use ur_api::backend::{self, Call, Command, MemoryKind, Plan};
use ur_api::{Result, bail, ensure};

use super::{Argument, Operand};
use crate::handle::process;
use crate::memory::{Fenced, Memory, Passed, PhysicalDevice, Reach, Resource};
use crate::object::device::Device;
use crate::object::program::{BuiltInKernel, Kernel};
use crate::schedule::{Access, Step, Stop, Submission, Usage, UseKind};
use array::Array;
use description::Description;
use portable::PortableProduct;

const WORKSPACE_ALIGNMENT: usize = 256;

pub struct Routine {
    kernel: Arc<BuiltInKernel>,
    arrays: SmallVec<[Option<Array>; 5]>,
    method: Method,
    workspace: Option<Fenced<Memory>>,
}

enum Method {
    Library(Fenced<Arc<dyn Plan>>),
    Portable(PortableProduct),
}

impl Resource for Arc<dyn Plan> {
    /// Unlike a driver, a library that has shut down may crash when it is called.
    fn release(self, _: &Passed) {
        if process::are_drivers_closed() {
            mem::forget(self);
        }
    }
}

impl Routine {
    /// None if there is nothing to do.
    pub fn new(
        kernel: &Kernel,
        built_in: &Arc<BuiltInKernel>,
        device: &Arc<Device>,
        arguments: &[Argument],
    ) -> Result<Option<Box<Self>>> {
        let (context, physical) = (&kernel.program.context, device.physical);
        let bytes = arguments.first().and_then(Argument::bytes);
        let description = Description::parse(built_in.family, bytes.unwrap_or_default())?;
        let (given, wanted) = (arguments.len(), 1 + description.shapes.len());
        ensure!(
            given == wanted,
            INVALID_KERNEL_ARGUMENT_INDEX,
            "{:?} takes {wanted} arguments, not {given}",
            kernel.name
        );
        if description.is_empty {
            return Ok(None);
        }
        let mut arrays = SmallVec::<[Option<Array>; 5]>::new();
        for (shape, argument) in description.shapes.iter().zip(&arguments[1..]) {
            let array = Array::new(context, physical, *shape, argument)?;
            if let Some(array) = &array {
                (arrays.iter().flatten()).try_for_each(|other| array.check_apart_from(other))?;
            }
            arrays.push(array);
        }

        let routine = &description.routine;
        let plan = match built_in.library {
            Some(_) => (physical.driver).libraries(|libraries| libraries.plan(routine))?,
            None => None,
        };
        let (workspace, method) = match (plan, routine) {
            (Some(plan), _) => (
                plan.workspace(),
                Method::Library(Fenced::new(plan, Reach::Named, &context.releases)),
            ),
            (None, backend::Routine::Product(product)) => {
                let portable = PortableProduct::new(built_in, context, device, *product)?;
                (portable.workspace(), Method::Portable(portable))
            }
            (None, _) => bail!(
                UNSUPPORTED_FEATURE,
                "the device's library does not take {routine:?}"
            ),
        };
        let (releases, kind) = (&context.releases, MemoryKind::Device);
        let allocate = || {
            Memory::allocate(
                physical,
                None,
                releases,
                kind,
                workspace,
                WORKSPACE_ALIGNMENT,
            )
            .map(|memory| Fenced::new(memory, Reach::Named, releases))
        };
        Ok(Some(Box::new(Self {
            kernel: built_in.clone(),
            arrays,
            method,
            workspace: (workspace != 0).then(allocate).transpose()?,
        })))
    }

    pub fn for_each_access(&self, visit: &mut dyn FnMut(Access)) {
        for Array { operand, shape, .. } in self.arrays.iter().flatten() {
            operand.for_each_access(shape.is_written, visit);
        }
    }

    pub fn for_each_usage(&self, visit: &mut dyn FnMut(&Usage, UseKind)) {
        let mut note = |usage| visit(usage, UseKind::Kernel);
        let arrays = self.arrays.iter().flatten();
        (arrays.filter_map(|array| array.operand.usage())).for_each(&mut note);
        self.workspace.iter().map(Fenced::usage).for_each(&mut note);
        match &self.method {
            Method::Library(plan) => note(plan.usage()),
            Method::Portable(product) => product.kernels.iter().for_each(|it| note(it.usage())),
        }
    }

    /// # Safety
    /// The program's pointers among the arrays stay valid until it ends.
    pub unsafe fn run(&self, physical: &PhysicalDevice, submission: &mut Submission<'_>) -> Step {
        // A library may allocate or wait, which no recording can hold.
        if submission.is_recording() {
            return Err(Stop::WouldBlock);
        }
        let mut arrays = SmallVec::<[usize; 5]>::new();
        for array in &self.arrays {
            let address = array.as_ref().map(|it| it.address(physical, submission));
            arrays.push(address.transpose()?.unwrap_or(0));
        }
        let workspace = self.workspace.as_ref().map_or(0, |it| it.start().address);
        let mut watch = Stopwatch::start();
        match &self.method {
            Method::Library(plan) => {
                if plan.blocks() {
                    submission.may_block()?;
                }
                let command = Command::Routine(Call {
                    plan: &***plan,
                    arrays: &arrays,
                    workspace,
                });
                let activity = Activity::Kernel(self.kernel.family.kernel_name());
                // SAFETY: each array was checked against its memory, which our caller keeps valid
                // or is fenced, as the plan and the workspace are.
                unsafe { submission.submit(&command, activity) }
            }
            // SAFETY: likewise.
            Method::Portable(product) => unsafe { product.run(&arrays, workspace, submission) },
        }?;
        if ferrule_trace::is_on() {
            let is_portable = matches!(self.method, Method::Portable(_));
            watch.lap(Activity::Routine(&self.kernel.describe(is_portable)));
        }
        for array in self.arrays.iter().flatten() {
            if let (Operand::Buffer(storage, span), true) = (&array.operand, array.shape.is_written)
            {
                storage.wrote(physical, submission, span);
            }
        }
        Ok(())
    }
}
