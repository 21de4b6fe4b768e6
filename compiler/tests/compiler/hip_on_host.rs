//! The source that hipRTC would be given, unchanged, run on the host under `hip_on_host.hpp`.
//!
//! That tries the dialect's own code, with wavefronts of 64. It tells nothing of AMD's compiler,
//! maths library or memory model.

use std::fs;
use std::process::Command;

use ferrule_compiler::{Kernel, Target};
use kernel_cases::{Arg, Device, Launch};
use libloading::Library;

use crate::host::{execute, link};

const WAVEFRONT: u32 = 64;
const TARGET: Target = Target::Hip {
    wavefront: WAVEFRONT,
};

struct HipOnHost;

impl Device for HipOnHost {
    fn sub_group_size(&self) -> usize {
        WAVEFRONT as usize
    }

    fn sub_group_sizes(&self) -> Vec<usize> {
        TARGET.sub_group_sizes().map(|size| size as usize).collect()
    }

    fn run(&self, launch: &Launch, args: &mut [Arg]) {
        let hip = link(launch).translate(TARGET).unwrap();
        let kernel = &hip.kernels[0];
        let library = build(&(hip.source.clone() + &entry_for(kernel)));
        let entry = Kernel {
            symbol: "entry".into(),
            ..kernel.clone()
        };
        assert_eq!(execute(&library, &entry, launch.shape, args), 0);
    }
}

/// A function that is called as the CPU's kernels are. The grid follows the kernel's own arguments.
fn entry_for(kernel: &Kernel) -> String {
    let argument = |at| format!("host::Argument{{host::arguments[{at}]}}");
    let arguments = Vec::from_iter((0..=kernel.params.len()).map(argument)).join(", ");
    format!(
        "extern \"C\" u32 entry(void **values, const host::Launch *launch, u64 first, u64 end) {{
           return host::run([] {{ {}({arguments}); }}, values, launch, first, end);
         }}",
        kernel.symbol
    )
}

fn build(source: &str) -> Library {
    let folder = tempfile::tempdir().unwrap();
    let text = [include_str!("hip_on_host.hpp"), source].concat();
    fs::write(folder.path().join("kernel.cpp"), text).unwrap();
    // Without optimisation the code stays in the source's order, which tells the lanes that are behind.
    let flags = "-std=gnu++20 -O0 -w -fPIC -fno-gnu-unique -shared kernel.cpp".split(' ');
    let output = Command::new("g++")
        .current_dir(&folder)
        .args(flags)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    // SAFETY: the library runs nothing when it is loaded.
    unsafe { Library::new(folder.path().join("a.out")) }.unwrap()
}

macro_rules! test_of {
    // These divide by zero, which a GPU lets pass and x86 does not.
    (integer_arithmetic) => {};
    (odd_integers) => {};
    // It would measure the host's maths library.
    (maths_accuracy) => {};
    ($case:ident) => {
        #[test]
        #[ignore = "needs g++ 12"]
        fn $case() {
            kernel_cases::cases::$case(&HipOnHost);
        }
    };
}

macro_rules! register {
    ($($case:ident),+ $(,)?) => { $(test_of!($case);)+ };
}

kernel_cases::each_case!(register);
