//! The floating-point environment that Ferrule's code runs in.
//!
//! A program may flush denormals, round another way or enable traps. None of that may reach a
//! kernel on the CPU, a compiler that folds constants, or a new thread, which would keep it for
//! good. So every entry point, and every task of our threads, runs under a [`DefaultFloatEnv`].

use std::ffi::c_int;
use std::ptr;

/// Room for `fenv_t` on any architecture.
type Environment = [u64; 8];

const FE_DFL_ENV: *const Environment = ptr::without_provenance(usize::MAX);

unsafe extern "C" {
    fn fegetenv(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
    safe fn fedisableexcept(exceptions: c_int) -> c_int;
}

/// Turns this thread's traps off for good. Its rounding and its denormals stay as they are.
pub fn disable_traps() {
    // Only the bits of real exceptions count.
    fedisableexcept(-1);
}

/// Gives this thread the default environment until it is dropped, and then the one that it had.
pub struct DefaultFloatEnv(Saved);

enum Saved {
    /// The x87 unit has its defaults, so only MXCSR matters. That is much quicker to switch.
    #[cfg(target_arch = "x86_64")]
    Mxcsr(u32),
    Whole(Environment),
}

impl DefaultFloatEnv {
    #[inline]
    pub fn enter() -> Self {
        #[cfg(target_arch = "x86_64")]
        if x86::x87_is_default() {
            let saved = x86::mxcsr();
            if saved & !x86::FLAGS != x86::DEFAULT {
                x86::set_mxcsr(x86::DEFAULT | saved & x86::FLAGS);
            }
            return Self(Saved::Mxcsr(saved));
        }
        let mut saved = Environment::default();
        // SAFETY: `saved` has room for an `fenv_t`, and the default is what Rust assumes.
        unsafe {
            fegetenv(&mut saved);
            fesetenv(FE_DFL_ENV);
        }
        Self(Saved::Whole(saved))
    }
}

impl Drop for DefaultFloatEnv {
    #[inline]
    fn drop(&mut self) {
        match &self.0 {
            #[cfg(target_arch = "x86_64")]
            Saved::Mxcsr(saved) => {
                if x86::mxcsr() != *saved {
                    x86::set_mxcsr(*saved);
                }
            }
            // SAFETY: `fegetenv` wrote it, and no arithmetic of ours follows.
            Saved::Whole(saved) => _ = unsafe { fesetenv(saved) },
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::asm;

    /// Round to nearest, keep denormals, and mask every exception.
    pub const DEFAULT: u32 = 0x1f80;
    /// The exceptions that have been raised.
    pub const FLAGS: u32 = 0x3f;
    const X87_DEFAULT: u16 = 0x37f;

    #[inline]
    pub fn x87_is_default() -> bool {
        let mut control = 0u16;
        // SAFETY: the instruction only writes the two bytes of `control`.
        unsafe { asm!("fnstcw [{}]", in(reg) &raw mut control, options(nostack)) };
        control == X87_DEFAULT
    }

    #[inline]
    pub fn mxcsr() -> u32 {
        let mut value = 0;
        // SAFETY: the instruction only writes the four bytes of `value`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack)) };
        value
    }

    #[inline]
    pub fn set_mxcsr(value: u32) {
        // SAFETY: it is the default, which Rust assumes, or the program's own as we return to it.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
    }
}
