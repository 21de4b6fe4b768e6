//! AMD's run-time compiler.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ur_api::backend::{Compiler, CompilerIdentity, Dialect};
use ur_api::{Result, error};

use super::locate::{self, listed_in, under};
use super::rtc::Rtc;

const RUNTIME: &str = "libamdhip64.so";
const UNVERSIONED: &str = "libhiprtc.so";
const NAMES: [&str; 4] = [
    "libhiprtc.so.7",
    "libhiprtc.so.6",
    "libhiprtc.so.5",
    UNVERSIONED,
];

/// AMD's run-time compiler. It builds a code object for one GPU architecture.
pub struct HipRtc {
    architecture: String,
    wavefront: u32,
    path: OnceLock<Result<PathBuf>>,
    library: OnceLock<Result<Rtc>>,
}

impl HipRtc {
    /// For a target id such as `gfx90a:sramecc+:xnack-`, and the size of its wavefronts.
    pub fn new(architecture: &str, wavefront: u32) -> Self {
        Self {
            architecture: architecture.to_owned(),
            wavefront,
            path: OnceLock::new(),
            library: OnceLock::new(),
        }
    }

    fn path(&self) -> Result<&Path> {
        let find = || locate::named_by("FERRULE_HIPRTC").unwrap_or_else(search);
        self.path.get_or_init(find).as_deref().map_err(Clone::clone)
    }
}

impl Compiler for HipRtc {
    fn dialect(&self) -> Dialect {
        let wavefront = self.wavefront;
        Dialect::Hip { wavefront }
    }

    fn identify(&self) -> Result<CompilerIdentity> {
        locate::identity(self.path()?, &self.architecture)
    }

    fn compile(&self, source: &str, flags: &[&str]) -> Result<Vec<u8>> {
        let open = || Rtc::open(self.path()?, "hiprtc");
        let library = self.library.get_or_init(open).as_ref();
        let architecture = format!("--offload-arch={}", self.architecture);
        let options = [flags, &[&architecture]].concat();
        library
            .map_err(Clone::clone)?
            .compile(source, &options, "Code")
    }
}

fn search() -> Result<PathBuf> {
    let runtime = (locate::mapped_files().into_iter()).find(|file| version_of(file).is_some());
    let folders = [
        under(
            &["ROCM_PATH", "CONDA_PREFIX"].map(listed_in).concat(),
            "lib",
        ),
        locate::library_path(),
        vec!["/opt/rocm/lib".into()],
    ];
    choose(runtime.as_deref(), &folders.concat()).ok_or_else(|| {
        let release = runtime.map(|file| format!(" of the same release as {}", file.display()));
        error!(
            PROGRAM_BUILD_FAILURE,
            "SPIR-V kernels need hipRTC{}: install ROCm's hip-runtime-amd, \
             or set FERRULE_HIPRTC to the path of libhiprtc.so",
            release.unwrap_or_default()
        )
    })
}

/// What follows `.so` in the name of a HIP runtime. None for any other file.
fn version_of(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.strip_prefix(RUNTIME)
}

/// The compiler of the loaded runtime's release, since that may refuse another's code objects.
fn choose(runtime: Option<&Path>, folders: &[PathBuf]) -> Option<PathBuf> {
    let Some(runtime) = runtime else {
        return locate::first_of(&NAMES, folders);
    };
    let beside = [runtime.parent()?.to_owned()];
    // PyTorch's wheel has no version in any name, so only its folder tells what belongs together.
    let Some(major) = version_of(runtime)?.split('.').nth(1) else {
        return locate::first_of(&[UNVERSIONED], &beside)
            .or_else(|| locate::first_of(&NAMES, &beside));
    };
    let name = format!("{UNVERSIONED}.{major}");
    locate::first_of(&[&name], &beside)
        // ROCm 5's runtime has the compiler's functions too, and Debian 12 ships no other.
        .or_else(|| (major == "5").then(|| runtime.to_owned()))
        .or_else(|| locate::first_of(&[&name], folders))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_compiler_is_of_the_loaded_runtimes_release() {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name);
        for file in [
            "torch/libhiprtc.so",
            "rocm5/libhiprtc.so.5",
            "rocm6/libhiprtc.so.6",
            "rocm7/libhiprtc.so.7",
            "rocm7/libhiprtc.so",
        ] {
            fs::create_dir_all(path(file).parent().unwrap()).unwrap();
            fs::write(path(file), "").unwrap();
        }
        let (folders, debian) = (
            ["rocm7", "rocm6"].map(path),
            "debian/libamdhip64.so.5.2.21153",
        );
        for (runtime, expected) in [
            (None, Some("rocm7/libhiprtc.so.7")),
            (Some("torch/libamdhip64.so"), Some("torch/libhiprtc.so")),
            (Some(debian), Some(debian)),
            (
                Some("rocm5/libamdhip64.so.5.7.1"),
                Some("rocm5/libhiprtc.so.5"),
            ),
            (
                Some("rocm7/libamdhip64.so.6.3"),
                Some("rocm6/libhiprtc.so.6"),
            ),
            (Some("alone/libamdhip64.so"), None),
        ] {
            let chosen = choose(runtime.map(path).as_deref(), &folders);
            assert_eq!(chosen, expected.map(path), "{runtime:?}");
        }
    }
}
