//! Commands that end only when the test lets them. A call that wrongly blocks behind one hangs, and
//! one that wrongly returns is seen to, so no test needs a clock.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::{fmt, thread};

use super::program::{Argument, Grid, Kernel, launch, words};
use super::*;

pub struct Gate {
    pub event: Event,
    opened: Arc<OnceLock<()>>,
    /// The lines whose first words a kernel polls.
    flag: Option<Ptr>,
}

impl Queue {
    /// Enqueues a host task that does not end until the gate opens.
    pub fn gate(&self) -> Gate {
        let opened = Arc::new(OnceLock::new());
        let seen = opened.clone();
        Gate {
            event: self.submit(command::host_task(move || *seen.wait()), &[]),
            opened,
            flag: None,
        }
    }
}

impl Gate {
    pub fn open(&self) {
        if let (Ok(()), Some(flag)) = (self.opened.set(()), self.flag) {
            for offset in (0..Spinner::FLAG_SIZE).step_by(Spinner::LINE) {
                // SAFETY: the word is aligned host USM, and the test keeps its holder until now.
                unsafe { AtomicU32::from_ptr((flag + offset).raw().cast()) }.store(1, SeqCst);
            }
        }
    }

    /// Gives work that ignores the gate the time to show itself.
    pub fn linger(&self) {
        thread::sleep(std::time::Duration::from_millis(5));
    }

    /// Runs `wait`, which must not return until another thread has opened the gate.
    #[track_caller]
    pub fn open_during(&self, wait: impl FnOnce()) {
        let was_open = thread::scope(|scope| {
            scope.spawn(|| {
                self.linger();
                self.open();
            });
            wait();
            self.opened.get().is_some()
        });
        assert!(was_open, "the call returned while the gate was shut");
    }

    /// A kernel gives up in the end, so a call that wrongly waits for one does not hang.
    #[track_caller]
    pub fn assert_shut(&self) {
        assert!(!self.event.is_complete(), "something waited for the gate");
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
    }
}

/// A way to hold a queue. It must outlive its gates.
///
/// What follows a host task waits on the host. What follows a running kernel goes straight to the driver.
pub enum Holder<'f> {
    HostTask,
    Kernel(Spinner<'f>),
}

impl Fixture {
    /// Each way that the device allows.
    ///
    /// The host task is first, so that its round leaves the pools and the driver warm. CUDA may wait
    /// for a running kernel when it loads a module, pins memory or frees some.
    pub fn holders(&self) -> Vec<Holder<'_>> {
        let kernel = Spinner::new(self).map(Holder::Kernel);
        [Holder::HostTask].into_iter().chain(kernel).collect()
    }
}

impl Holder<'_> {
    pub fn gate(&self, queue: &Queue) -> Gate {
        match self {
            Self::HostTask => queue.gate(),
            Self::Kernel(spinner) => spinner.gate(queue),
        }
    }
}

impl fmt::Display for Holder<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::HostTask => "behind a host task",
            Self::Kernel(_) => "behind a running kernel",
        })
    }
}

/// Launches the kernel `spin`. Each launch gives up after some seconds, so that a test which dies
/// leaves no GPU spinning.
pub struct Spinner<'f> {
    kernel: Kernel,
    flags: Memory<'f>,
    flags_used: Cell<usize>,
    groups: usize,
    polls: u32,
}

impl<'f> Spinner<'f> {
    const LINE: usize = 128;
    const FLAG_SIZE: usize = 32 * Self::LINE;
    const MOST_GATES: usize = 256;
    /// It fills lavapipe's vectors, whose idle lanes would never see the flag and keep the loop going.
    const GROUP_SIZE: usize = 16;
    /// More iterations than lavapipe allows one invocation of a shader.
    const BEYOND_LOOP_LIMIT: u32 = 70_000;

    /// It takes kernels, and memory that the host can write while one runs.
    pub fn new(f: &'f Fixture) -> Option<Self> {
        static ENDS_LOOPS_EARLY: OnceLock<bool> = OnceLock::new();
        f.try_binary("spin").filter(|_| f.supports(Kind::Host))?;
        let mut spinner = Self {
            kernel: f.kernel("spin"),
            flags: f.memory(Kind::Host, &vec![0; Self::MOST_GATES * Self::FLAG_SIZE]),
            flags_used: Cell::new(0),
            groups: 1,
            polls: Self::BEYOND_LOOP_LIMIT,
        };
        let ends_loops_early = *ENDS_LOOPS_EARLY.get_or_init(|| {
            let (flag, event) = spinner.spin(&f.queue);
            event.wait();
            words(flag.view(Self::FLAG_SIZE))[1] < Self::BEYOND_LOOP_LIMIT
        });
        if ends_loops_early {
            // The cores take the groups a few at a time, so many short loops make a long one.
            let cores = thread::available_parallelism().map_or(1, usize::from);
            spinner.groups = (1024 * cores).min(65_535);
        } else if f.device.info::<DeviceType>(DeviceInfo::TYPE) == DeviceType::CPU
            || f.is_lavapipe()
        {
            spinner.polls = u32::MAX;
        } else {
            // A poll takes a microsecond across the bus, and an eighth of that from a cache.
            spinner.polls = 1 << 24;
        }
        Some(spinner)
    }

    /// Starts a kernel that does not end until the gate opens.
    pub fn gate(&self, queue: &Queue) -> Gate {
        let (flag, event) = self.spin(queue);
        Gate {
            event,
            opened: Arc::default(),
            flag: Some(flag),
        }
    }

    fn spin(&self, queue: &Queue) -> (Ptr, Event) {
        let offset = Self::FLAG_SIZE * self.flags_used.replace(self.flags_used.get() + 1);
        assert!(offset < self.flags.size, "every flag has been used");
        let flag = self.flags.start + offset;
        let grid = Grid::new(&[], &[self.groups * Self::GROUP_SIZE], &[Self::GROUP_SIZE]);
        let arguments = arguments![Argument::Pointer(flag), self.polls];
        let event = queue.submit(launch(*self.kernel, grid, arguments), &[]);
        ok!(urQueueFlush(**queue));
        (flag, event)
    }
}
