//! The modules of the kernel cases, for tests that do not run them.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::{Arg, Device, Launch, kernel, string};

/// Takes the modules of each case's first launch, and leaves the case there.
#[derive(Default)]
struct Collector(RefCell<Vec<Vec<Vec<u8>>>>);

impl Device for Collector {
    fn sub_group_size(&self) -> usize {
        32
    }

    fn sub_group_sizes(&self) -> Vec<usize> {
        vec![4, 8, 16, 32]
    }

    fn run(&self, launch: &Launch, _: &mut [Arg]) {
        self.0.borrow_mut().push(launch.modules.clone());
        resume_unwind(Box::new(()));
    }
}

/// What no case has, because it prints or traps.
fn side_effects() -> Vec<u8> {
    let declarations = string("%one", "%-*.*s|%5%|%v2hhx\n")
        + &string("%other", "%d %c %lu %p")
        + r#"Name %fail "__devicelib_assert_fail"; Define %fail void; %fallback: Return; FunctionEnd"#;
    let body = "%first = IEqual bool @LocalInvocationId.0 0:u64
        %format = Select constant*u8 %first (Bitcast constant*u8 %one) (Bitcast constant*u8 %other)
        %x = printf u32 %format 4:u32 2:u32 %one (CompositeConstruct u8x2 1:u8 2:u8)
        BranchConditional %first %bad %good
        %bad: %y = FunctionCall void %fail %one %one 7:u32 %other 1:u64 2:u64 3:u64 4:u64 5:u64 6:u64
        Branch %good; %good: Nop";
    kernel(&declarations, body)
}

/// The modules of each case, or of those that `CASES` names.
pub fn first_launches() -> Vec<Vec<Vec<u8>>> {
    let (collector, named) = (Collector::default(), std::env::var("CASES").ok());
    let is_wanted = |case| named.as_ref().is_none_or(|names| names.contains(case));
    macro_rules! collect {
        ($($case:ident),+ $(,)?) => {$(
            if is_wanted(stringify!($case)) {
                _ = catch_unwind(AssertUnwindSafe(|| crate::cases::$case(&collector)));
            }
        )+};
    }
    crate::each_case!(collect);
    let mut launches = collector.0.take();
    let root_barrier = kernel("", "ControlBarrier 1:u32 1:u32 784:u32");
    launches.extend([vec![side_effects()], vec![root_barrier]]);
    launches
}
