//! The three compilers, asked only whether a source compiles.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use libloading::Library;

pub enum Compiler {
    C(PathBuf),
    /// NVRTC and hipRTC have one interface, under two prefixes.
    Runtime {
        library: Library,
        prefix: &'static str,
        architecture: &'static str,
    },
}

impl Compiler {
    pub fn nvrtc(path: &Path) -> Result<Self> {
        Self::open(path, "nvrtc", "-arch=sm_90")
    }

    pub fn hiprtc(path: &Path) -> Result<Self> {
        Self::open(path, "hiprtc", "--offload-arch=gfx90a")
    }

    fn open(path: &Path, prefix: &'static str, architecture: &'static str) -> Result<Self> {
        // SAFETY: the user vouches for the library by naming it.
        let library = unsafe { Library::new(path) }?;
        Ok(Self::Runtime {
            library,
            prefix,
            architecture,
        })
    }

    pub fn compile(&self, source: &str, flags: &[&str]) -> Result<()> {
        match self {
            Self::C(cc) => {
                let folder = tempfile::tempdir()?;
                std::fs::write(folder.path().join("kernel.c"), source)?;
                let link = [
                    "-march=native",
                    "-shared",
                    "-Wl,--no-undefined",
                    "kernel.c",
                    "-lm",
                ];
                let output = Command::new(cc)
                    .current_dir(&folder)
                    .args(flags)
                    .args(link)
                    .output()?;
                ensure!(
                    output.status.success(),
                    "{}",
                    String::from_utf8_lossy(&output.stderr)
                );
                Ok(())
            }
            Self::Runtime {
                library,
                prefix,
                architecture,
            } => runtime_compile(library, prefix, source, &[flags, &[architecture]].concat()),
        }
    }
}

fn runtime_compile(library: &Library, prefix: &str, source: &str, flags: &[&str]) -> Result<()> {
    type Program = *mut c_void;
    type Text = *const c_char;
    macro_rules! call {
        ($name:literal($($argument:expr => $ty:ty),*)) => {
            // SAFETY: the signature is as both libraries document it, and the arguments outlive the call.
            unsafe { library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(format!("{prefix}{}", $name))?($($argument),*) }
        };
    }
    let source = CString::new(source)?;
    let flags = flags
        .iter()
        .map(|&flag| CString::new(flag))
        .collect::<Result<Vec<_>, _>>()?;
    let flags: Vec<Text> = flags.iter().map(|flag| flag.as_ptr()).collect();
    let (mut program, mut size): (Program, usize) = (null_mut(), 0);
    let created = call!("CreateProgram"(&mut program => *mut Program, source.as_ptr() => Text, c"kernel".as_ptr() => Text, 0 => c_int, null() => *const Text, null() => *const Text));
    ensure!(created == 0, "{prefix}CreateProgram gave {created}");
    let status = call!("CompileProgram"(program => Program, flags.len() as c_int => c_int, flags.as_ptr() => *const Text));
    call!("GetProgramLogSize"(program => Program, &mut size => *mut usize));
    let mut log = vec![0; size + 1];
    call!("GetProgramLog"(program => Program, log.as_mut_ptr() => *mut u8));
    call!("DestroyProgram"(&mut program => *mut Program));
    ensure!(
        status == 0,
        "{}",
        CStr::from_bytes_until_nul(&log)?.to_string_lossy()
    );
    Ok(())
}
