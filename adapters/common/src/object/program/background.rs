//! Compilations that no call waits for. The process's exit does, since a compiler's library may
//! crash if it is at work then, and a compiler's program would leave its files behind.

use std::sync::{Condvar, Mutex, Once, PoisonError};
use std::time::Duration;

use crate::handle::process;
use crate::schedule::threads::{self, COMPILERS};

const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

struct State {
    running: usize,
    is_stopped: bool,
}

static STATE: Mutex<State> = Mutex::new(State {
    running: 0,
    is_stopped: false,
});
static ENDED: Condvar = Condvar::new();

pub fn compile(task: impl FnOnce() + Send + 'static) {
    static REGISTER: Once = Once::new();
    // SAFETY: the library is never unloaded. Should the call fail, the exit is only less orderly.
    REGISTER.call_once(|| _ = unsafe { libc::atexit(stop) });
    COMPILERS.push(|| {
        let may_start = with_state(|state| {
            state.running += usize::from(!state.is_stopped);
            !state.is_stopped
        });
        if may_start {
            threads::run(task);
            with_state(|state| state.running -= 1);
            ENDED.notify_all();
        }
    });
}

/// Waits for those that have begun, and drops the rest.
pub extern "C" fn stop() {
    if process::is_forked_child()
        || with_state(|state| std::mem::replace(&mut state.is_stopped, true))
    {
        return;
    }
    let state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
    drop(ENDED.wait_timeout_while(state, EXIT_TIMEOUT, |state| state.running != 0));
}

fn with_state<T>(change: impl FnOnce(&mut State) -> T) -> T {
    change(&mut STATE.lock().unwrap_or_else(PoisonError::into_inner))
}
