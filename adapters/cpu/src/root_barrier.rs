//! Where the groups of a cooperative launch wait for each other.

use parking_lot::{Condvar, Mutex};

/// A barrier that a group may leave, so that one which fails does not keep the others waiting.
pub struct RootBarrier {
    state: Mutex<State>,
    opened: Condvar,
}

struct State {
    running: usize,
    waiting: usize,
    /// How often it has opened.
    round: u64,
}

impl RootBarrier {
    pub fn new(groups: usize) -> Self {
        let state = State {
            running: groups,
            waiting: 0,
            round: 0,
        };
        Self {
            state: Mutex::new(state),
            opened: Condvar::new(),
        }
    }

    pub fn wait(&self) {
        let mut state = self.state.lock();
        let round = state.round;
        state.waiting += 1;
        self.open_if_full(&mut state);
        (self.opened).wait_while(&mut state, |state| state.round == round);
    }

    pub fn leave(&self) {
        let mut state = self.state.lock();
        state.running -= 1;
        self.open_if_full(&mut state);
    }

    fn open_if_full(&self, state: &mut State) {
        if state.waiting == state.running {
            (state.waiting, state.round) = (0, state.round + 1);
            self.opened.notify_all();
        }
    }
}
