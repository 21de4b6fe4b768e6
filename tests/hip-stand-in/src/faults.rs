//! Calls that fail on demand.

use parking_lot::Mutex;

use crate::Code;

/// Which calls fail, and how. Unless told otherwise, the next one fails once with `hipErrorUnknown`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Fault {
    /// Padded with zeros, and all zeros for any call. The value crosses into the loaded library.
    name: [u8; 48],
    spared: u64,
    strikes: u64,
    code: Code,
    late: bool,
}

impl Fault {
    /// A fault in calls of any name.
    pub fn any() -> Self {
        Self::of("")
    }

    /// A fault in the calls whose names start with `prefix`, such as `hipMemcpy`.
    pub fn of(prefix: &str) -> Self {
        let mut name = [0; 48];
        name[..prefix.len()].copy_from_slice(prefix.as_bytes());
        Self {
            name,
            spared: 0,
            strikes: 1,
            code: Code::UNKNOWN,
            late: false,
        }
    }

    /// Lets this many of those calls through first.
    pub fn after(self, spared: u64) -> Self {
        Self { spared, ..self }
    }

    /// Fails every later one too.
    pub fn for_good(self) -> Self {
        let strikes = u64::MAX;
        Self { strikes, ..self }
    }

    pub fn with(self, code: Code) -> Self {
        Self { code, ..self }
    }

    /// Accepts a command, and fails it on its stream. That stream runs nothing more, and neither
    /// do those that wait for it.
    pub fn late(self) -> Self {
        Self { late: true, ..self }
    }

    fn covers(&self, call: &str) -> bool {
        let prefix = self.name.split(|&byte| byte == 0).next();
        prefix.is_some_and(|prefix| call.as_bytes().starts_with(prefix))
    }
}

#[derive(Clone, Copy)]
pub struct Strike {
    pub code: Code,
    pub late: bool,
}

pub struct Plan {
    pub faults: Vec<Fault>,
    pub calls: u64,
    pub commands: u64,
    pub strikes: u64,
}

pub static PLAN: Mutex<Plan> = Mutex::new(Plan {
    faults: Vec::new(),
    calls: 0,
    commands: 0,
    strikes: 0,
});

/// Whether a fault is counting calls of this name.
pub fn is_watched(call: &str) -> bool {
    let watches = |fault: &Fault| fault.strikes > 0 && fault.covers(call);
    PLAN.lock().faults.iter().any(watches)
}

/// Counts a call, and says whether it must fail.
pub fn strike(call: &str) -> Option<Strike> {
    let mut plan = PLAN.lock();
    plan.calls += 1;
    let mut strike = None;
    for fault in plan.faults.iter_mut().filter(|fault| fault.covers(call)) {
        if fault.spared > 0 {
            fault.spared -= 1;
        } else if fault.strikes > 0 && strike.is_none() {
            fault.strikes -= 1;
            let Fault { code, late, .. } = *fault;
            strike = Some(Strike { code, late });
        }
    }
    plan.strikes += u64::from(strike.is_some());
    strike
}
