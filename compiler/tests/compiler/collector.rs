//! The modules of the kernel cases, for tests that do not run them.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use kernel_cases::{Arg, Device, Launch};

/// Takes the modules of each case's first launch, and leaves the case there.
#[derive(Default)]
struct Collector(RefCell<Vec<Vec<Vec<u8>>>>);

impl Device for Collector {
    fn sub_group_size(&self) -> usize {
        32
    }

    fn sub_group_sizes(&self) -> Vec<usize> {
        vec![8, 16, 32]
    }

    fn run(&self, launch: &Launch, _: &mut [Arg]) {
        self.0.borrow_mut().push(launch.modules.clone());
        resume_unwind(Box::new(()));
    }
}

pub fn first_launches() -> Vec<Vec<Vec<u8>>> {
    let collector = Collector::default();
    macro_rules! collect {
        ($($case:ident),+ $(,)?) => { $(_ = catch_unwind(AssertUnwindSafe(|| kernel_cases::cases::$case(&collector)));)+ };
    }
    kernel_cases::each_case!(collect);
    collector.0.take()
}
