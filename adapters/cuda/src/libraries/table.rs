//! Finds and loads one of NVIDIA's libraries. As with the driver, `cudarc` only types its functions.

use std::ffi::c_int;
use std::path::PathBuf;

use ferrule_gpu::ffi::cause;
use ferrule_jit::locate;
use libloading::os::unix::Library;
use ur_api::ur::Status;
use ur_api::{Error, Result, ensure, error};

/// What is known of a library before it is loaded.
pub struct Catalogue {
    pub name: &'static str,
    /// Names its file, in place of a search.
    pub variable: &'static str,
    /// Those of CUDA 13 and of CUDA 12.
    pub files: [&'static str; 2],
    /// The function that tells its release, and the major release of CUDA 12's.
    pub get_property: &'static str,
    pub oldest: c_int,
    /// The code for a failure to allocate.
    pub out_of_memory: u32,
}

pub trait Table: Sized {
    const CATALOGUE: &Catalogue;

    fn resolve(library: &Library) -> Result<Self, libloading::Error>;
}

pub struct Loaded<T> {
    pub table: T,
    /// With its release.
    pub name: String,
}

macro_rules! table {
    ($table:ident, $catalogue:ident: $($name:ident($($argument:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct $table {
            $($name: unsafe extern "C" fn($($type),*) -> u32,)*
        }

        impl super::table::Table for $table {
            const CATALOGUE: &super::table::Catalogue = &$catalogue;

            fn resolve(library: &libloading::os::unix::Library) -> Result<Self, libloading::Error> {
                $(let _: unsafe fn($($type),*) -> _ = sys::$name;)*
                // SAFETY: each type is that of `cudarc`'s binding, with an integer for the result,
                // and the library is never unloaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $table {
            $(unsafe fn $name(&self, $($argument: $type),*) -> Result<()> {
                // SAFETY: the caller keeps the library's contract.
                $catalogue.check(stringify!($name), unsafe { (self.$name)($($argument),*) })
            })*
        }
    };
}
pub(super) use table;

/// The error says what to install.
pub fn load<T: Table>(takes_cuda_13: bool) -> Result<Loaded<T>> {
    let catalogue = T::CATALOGUE;
    let found = locate::named_by(catalogue.variable).unwrap_or_else(|| {
        let files = &catalogue.files[usize::from(!takes_cuda_13)..];
        locate::cuda_library(files).ok_or_else(|| error!(UNSUPPORTED_FEATURE, "it was not found"))
    });
    found.and_then(open).map_err(|cause| {
        let Catalogue { name, variable, .. } = catalogue;
        let extra = if takes_cuda_13 { "cuda" } else { "cuda12" };
        error!(
            UNSUPPORTED_FEATURE,
            "{name} cannot be used, because {cause}; install it with pip's extra \
             `ferrule[{extra}-libraries]` or a CUDA toolkit, or set {variable} to its path"
        )
    })
}

fn open<T: Table>(path: PathBuf) -> Result<Loaded<T>> {
    let catalogue = T::CATALOGUE;
    let unfit = |failure: libloading::Error| error!(UNSUPPORTED_FEATURE, "{}", cause(&failure));
    let flags = libc::RTLD_LAZY | libc::RTLD_LOCAL | libc::RTLD_NODELETE;
    // SAFETY: NVIDIA's libraries are made to be loaded at run time.
    let library = unsafe { Library::open(Some(&path), flags) }.map_err(unfit)?;
    let mut release = [0; 2];
    for (property, value) in (0..).zip(&mut release) {
        // SAFETY: all three libraries document this type. Properties 0 and 1 are the major and
        // minor release, each one integer.
        let code = unsafe {
            type GetProperty = unsafe extern "C" fn(c_int, *mut c_int) -> u32;
            (library.get::<GetProperty>(catalogue.get_property)).map_err(unfit)?(property, value)
        };
        catalogue.check(catalogue.get_property, code)?;
    }
    let [major, minor] = release;
    ensure!(
        major >= catalogue.oldest,
        UNSUPPORTED_FEATURE,
        "{} is of release {major}.{minor}, and {} is the oldest that works",
        path.display(),
        catalogue.oldest
    );
    Ok(Loaded {
        table: T::resolve(&library).map_err(unfit)?,
        name: format!("{} {major}.{minor}", catalogue.name),
    })
}

impl Catalogue {
    pub fn check(&self, call: &str, code: u32) -> Result<()> {
        let status = match code {
            0 => return Ok(()),
            _ if code == self.out_of_memory => Status::OUT_OF_DEVICE_MEMORY,
            _ => Status::ADAPTER_SPECIFIC,
        };
        let message = format!("{call}: {} error {code}", self.name);
        Err(Error::from_driver(status, code as i32, message))
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::libraries::blas::Api;

    fn refusal(source: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let [code, library] = ["blas.c", "libblas.so"].map(|name| folder.path().join(name));
        std::fs::write(&code, source).unwrap();
        let mut cc = Command::new("cc");
        cc.arg("-shared").arg(code).arg("-o").arg(&library);
        assert!(cc.status().unwrap().success());
        open::<Api>(library).err().unwrap().to_string()
    }

    #[test]
    fn a_library_that_is_old_incomplete_or_another_one_is_refused() {
        let of_release = |major| {
            format!(
                "int cublasGetProperty(int minor, int *it) {{ *it = minor ? 4 : {major}; return 0; }}"
            )
        };
        assert!(refusal(&of_release(11)).contains("of release 11.4, and 12 is the oldest"));
        assert!(refusal(&of_release(13)).contains("undefined symbol: cublasCreate_v2"));
        assert!(refusal("int other;").contains("undefined symbol: cublasGetProperty"));
    }
}
