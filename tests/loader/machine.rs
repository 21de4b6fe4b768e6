//! A scratch folder with mock adapters in it, on which `loader-probe` runs.

use std::mem::offset_of;
use std::path::PathBuf;
use std::process::Command;

use ferrule_system_tests::{Output, Scratch, cc, isolated, run, source};
use ur_api::ur::{self, Status, Tables};

#[derive(Default)]
pub struct Machine {
    pub files: Scratch,
}

impl Machine {
    /// Builds `mock.c` as `file`.
    pub fn mock(&self, file: &str, flags: &[&str]) -> PathBuf {
        let (library, header) = (
            self.files.path(file),
            self.files.write("abi.h", &abi_header()),
        );
        run(cc()
            .args(["-shared", "-fPIC", "-I"])
            .arg(header.parent().unwrap())
            .arg(source("tests/loader/mock.c"))
            .args(flags)
            .arg("-o")
            .arg(&library));
        library
    }

    /// The probe, with this `adapters.toml`. Those of our own adapters that it does not mention
    /// are disabled, since some builds have them built in.
    pub fn probe(&self, config: &str) -> Command {
        let mut text = String::new();
        for name in ["cpu", "cuda", "hip", "vulkan"] {
            if !config.contains(&format!("adapters.{name}.")) {
                text += &format!("adapters.{name}.enabled = false\n");
            }
        }
        let mut probe = isolated(env!("CARGO_BIN_EXE_loader-probe"));
        probe.env(
            "FERRULE_CONFIG",
            self.files
                .write("adapters.toml", &format!("{config}\n{text}")),
        );
        probe
    }
}

/// What the probe printed after each `label:`.
pub fn rows<'a>(output: &'a Output, label: &str) -> Vec<&'a str> {
    let row = |line: &'a str| line.strip_prefix(label)?.strip_prefix(": ");
    output.stdout.lines().filter_map(row).collect()
}

/// The names of the adapters that `urAdapterGet` gives, none of which may have caused an error.
#[track_caller]
pub fn adapters(probe: &mut Command) -> String {
    let output = run(probe);
    assert_eq!(output.stderr, "");
    rows(&output, "adapter").join(" ")
}

fn abi_header() -> String {
    const WORD: usize = size_of::<usize>();
    macro_rules! slots {
        ($($name:ident $_snake:ident $table:ident.$slot:ident $([$($_group:tt)*])*;)*) => {
            [$((concat!("SLOT_", stringify!($name)), offset_of!(Tables, $table.$slot) / WORD)),*]
        };
    }
    macro_rules! tables {
        ($($getter:ident $field:ident: $ty:ty;)*) => {
            [$((stringify!($getter), offset_of!(Tables, $field) / WORD, size_of::<$ty>() / WORD)),*]
        };
    }
    let values = [
        ("SLOTS", (size_of::<Tables>() / WORD) as u32),
        ("SUCCESS", Status::SUCCESS.0),
        ("UNINITIALIZED", Status::UNINITIALIZED.0),
        ("UNSUPPORTED_VERSION", Status::UNSUPPORTED_VERSION.0),
        ("INVALID_ENUMERATION", Status::INVALID_ENUMERATION.0),
        ("INVALID_SIZE", Status::INVALID_SIZE.0),
        ("OPENCL", ur::Backend::OPENCL.0),
        ("CUDA", ur::Backend::CUDA.0),
        ("CPU", ur::DeviceType::CPU.0),
        ("GPU", ur::DeviceType::GPU.0),
        ("PLATFORM_BACKEND", ur::PlatformInfo::BACKEND.0),
        ("DEVICE_TYPE", ur::DeviceInfo::TYPE.0),
        ("DEVICE_NAME", ur::DeviceInfo::NAME.0),
    ];
    let values = values
        .into_iter()
        .map(|(name, value)| (name, value as usize));
    let defines = values.chain(ur_api::for_each_slot!(slots));
    let defines: String = defines
        .map(|(name, value)| format!("#define {name} {value}\n"))
        .collect();
    let tables = ur_api::for_each_table!(tables)
        .map(|(getter, first, slots)| format!("X({getter}, {first}, {slots})"));
    format!("{defines}#define TABLES(X) {}\n", tables.join(" "))
}
