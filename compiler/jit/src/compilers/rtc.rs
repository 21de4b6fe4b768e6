//! NVRTC and hipRTC, whose functions differ in their prefix alone.

use std::error::Error as _;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr;

use libloading::os::unix::Library;
use ur_api::{Result, ensure, error};

type Handle = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(
    *mut Handle,
    *const c_char,
    *const c_char,
    c_int,
    Strings,
    Strings,
) -> c_int;
type Compile = unsafe extern "C" fn(Handle, c_int, Strings) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Handle) -> c_int;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Handle, *mut u8) -> c_int;
type Describe = unsafe extern "C" fn(c_int) -> *const c_char;

pub struct Rtc {
    library: Library,
    prefix: &'static str,
}

impl Rtc {
    pub fn open(path: &Path, prefix: &'static str) -> Result<Self> {
        let library = load(path)?;
        Ok(Self { library, prefix })
    }

    /// Returns the output that `Get{output}` gives.
    pub fn compile(&self, source: &str, options: &[&str], output: &str) -> Result<Vec<u8>> {
        let text =
            |text: &str| CString::new(text).map_err(|cause| error!(INVALID_VALUE, "{cause}"));
        let source = text(source)?;
        let options: Vec<_> = options.iter().copied().map(text).collect::<Result<_>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: each type is that of the function in both headers, each string ends in a nul,
        // and the program is used only between its creation and its end.
        unsafe {
            let create: Create = self.function("CreateProgram")?;
            let compile: Compile = self.function("CompileProgram")?;
            let destroy: Destroy = self.function("DestroyProgram")?;
            let (mut program, name, none) = (ptr::null_mut(), c"kernels".as_ptr(), ptr::null());
            self.check(create(&mut program, source.as_ptr(), name, 0, none, none))?;
            let compiled = self.check(compile(program, options.len() as c_int, options.as_ptr()));
            let binary = match compiled {
                Ok(()) => self.fetch(program, output),
                Err(cause) => self.fetch(program, "ProgramLog").and_then(|log| {
                    let log = String::from_utf8_lossy(&log).replace('\0', "");
                    Err(error!(PROGRAM_BUILD_FAILURE, "{cause}\n{log}"))
                }),
            };
            destroy(&mut program);
            binary
        }
    }

    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the same contract, and the library is never unloaded.
        let symbol = unsafe { self.library.get(format!("{}{name}", self.prefix)) };
        symbol.map(|function| *function).map_err(failure)
    }

    pub fn check(&self, code: c_int) -> Result<()> {
        ensure!(
            code == 0,
            PROGRAM_BUILD_FAILURE,
            "{}",
            // SAFETY: that is the function's type, and it has a static string for every code.
            unsafe { CStr::from_ptr(self.function::<Describe>("GetErrorString")?(code)) }
                .to_string_lossy()
        );
        Ok(())
    }

    /// # Safety
    /// The program is live.
    unsafe fn fetch(&self, program: Handle, what: &str) -> Result<Vec<u8>> {
        // SAFETY: every output has such a pair of functions, and the second fills the size.
        unsafe {
            let get_size: GetSize = self.function(&format!("Get{what}Size"))?;
            let get: GetBytes = self.function(&format!("Get{what}"))?;
            let mut size = 0;
            self.check(get_size(program, &mut size))?;
            // Releases disagree on whether the size of a text counts its nul.
            let mut bytes = vec![0; size + 1];
            self.check(get(program, bytes.as_mut_ptr()))?;
            bytes.truncate(size);
            Ok(bytes)
        }
    }
}

/// Loads a library and never unloads it, since compilers register exit handlers.
pub fn load(path: &Path) -> Result<Library> {
    let flags = libc::RTLD_LAZY | libc::RTLD_LOCAL | libc::RTLD_NODELETE;
    // SAFETY: these libraries are made to be loaded at run time.
    unsafe { Library::open(Some(path), flags) }.map_err(failure)
}

fn failure(failure: libloading::Error) -> ur_api::Error {
    let cause = failure.source().unwrap_or(&failure);
    error!(PROGRAM_BUILD_FAILURE, "{cause}")
}
