//! Spreads a launch's work-groups over the team.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use core_mem::MIB;
use core_mem::host::{Pages, Team};
use ferrule_jit::cpu;
use ur_api::backend::Launch;
use ur_api::{Error, Result, bail, error};

use crate::program::CpuKernel;
use crate::root_barrier::RootBarrier;

/// About what it takes to wake a helper and see it off again.
const BRIEF: Duration = Duration::from_micros(30);
/// A launch of more work-items than this is never brief.
const FEW_ITEMS: u64 = 1 << 16;
/// The scratch area that a thread keeps between launches. It is below the size of a huge page.
const KEPT_SCRATCH: usize = MIB;

thread_local! {
    static SCRATCH: Cell<Option<Pages>> = const { Cell::new(None) };
}

struct Run<'a> {
    kernel: &'a CpuKernel,
    arguments: &'a [*const c_void],
    shape: cpu::Launch<'a>,
    groups: u64,
    threads: u64,
    next: AtomicU64,
    failure: OnceLock<Error>,
}

// SAFETY: the arguments point to bytes that are only read, and that outlive the run.
unsafe impl Sync for Run<'_> {}

/// # Safety
/// As for `Stream::submit`.
pub unsafe fn run(team: &Team, launch: &Launch<'_>) -> Result<()> {
    let (kernel, shape) = (kernel_of(launch)?, shape_of(launch));
    let Some(groups) = shape.groups.into_iter().try_fold(1, u64::checked_mul) else {
        bail!(INVALID_VALUE, "{:?} groups are too many", shape.groups)
    };
    let run = Run {
        kernel,
        arguments: &addresses(launch),
        shape,
        groups,
        threads: groups.min(team.size() as u64),
        next: AtomicU64::new(0),
        failure: OnceLock::new(),
    };

    let began = Instant::now();
    let items = shape
        .group_size
        .into_iter()
        .fold(groups, u64::saturating_mul);
    if items <= FEW_ITEMS && kernel.was_brief.load(Relaxed) {
        run.work_while(|| began.elapsed() < BRIEF);
    }
    if run.next.load(Relaxed) < groups {
        team.run(run.threads as usize, &|_| run.work_while(|| true));
    }
    kernel.was_brief.store(began.elapsed() < BRIEF, Relaxed);
    run.failure.into_inner().map_or(Ok(()), Err)
}

/// Gives each group a thread of its own, since the team's may come late or never.
///
/// # Safety
/// As for `Stream::submit`.
pub unsafe fn run_cooperatively(launch: &Launch<'_>) -> Result<()> {
    let (kernel, groups) = (kernel_of(launch)?, launch.groups.iter().product());
    let barrier = RootBarrier::new(groups);
    let wait: &(dyn Fn() + Sync) = &|| barrier.wait();
    let run = &Run {
        kernel,
        arguments: &addresses(launch),
        shape: cpu::Launch {
            root_barrier: cpu::RootBarrier::new(&wait),
            ..shape_of(launch)
        },
        groups: groups as u64,
        threads: groups as u64,
        next: AtomicU64::new(0),
        failure: OnceLock::new(),
    };
    // No group runs unless all can, or one might wait for ever.
    let started = OnceLock::new();
    let work = || {
        if *started.wait() {
            let first = Cell::new(true);
            run.work_while(|| first.take());
            barrier.leave();
        }
    };
    thread::scope(|scope| {
        let spawn = |_| {
            let builder = thread::Builder::new().name("ferrule-group".into());
            builder.spawn_scoped(scope, work).map(drop)
        };
        let spawned = (1..groups).try_for_each(spawn);
        started.get_or_init(|| spawned.is_ok());
        work();
        spawned.map_err(|cause| error!(OUT_OF_RESOURCES, "a thread for each group: {cause}"))
    })?;
    run.failure.get().cloned().map_or(Ok(()), Err)
}

fn kernel_of<'a>(launch: &Launch<'a>) -> Result<&'a CpuKernel> {
    let kernel = (launch.kernel as &dyn Any).downcast_ref();
    kernel.ok_or_else(|| error!(INVALID_KERNEL, "the kernel is another device's"))
}

fn shape_of(launch: &Launch<'_>) -> cpu::Launch<'static> {
    let widen = |sizes: [usize; 3]| sizes.map(|size| size as u64);
    cpu::Launch {
        groups: widen(launch.groups),
        group_size: widen(launch.group_size),
        local_bytes: launch.local_memory as u64,
        root_barrier: cpu::RootBarrier::NONE,
    }
}

fn addresses(launch: &Launch<'_>) -> Vec<*const c_void> {
    let arguments = launch.arguments.iter();
    arguments.map(|bytes| bytes.as_ptr().cast()).collect()
}

impl Run<'_> {
    fn work_while(&self, goes_on: impl Fn() -> bool) {
        let size = self.kernel.scratch.bytes(&self.shape) as usize;
        let outcome = with_scratch(size, |scratch| {
            while goes_on()
                && let Some(Range { start, end }) = self.claim()
            {
                let arguments = self.arguments.as_ptr();
                // SAFETY: the caller of `run` keeps the memory that the kernel touches valid, and
                // the scratch area is this thread's, page-aligned and large enough.
                let status =
                    unsafe { (self.kernel.entry)(arguments, &self.shape, start, end, scratch) };
                if status != 0 {
                    let what = "a work-item failed an assertion, or reached code that it must not";
                    return Err(error!(INVALID_OPERATION, "{what}").into_failed_assertion());
                }
            }
            Ok(())
        });
        if let Err(error) = outcome {
            self.next.store(self.groups, Relaxed);
            self.failure.get_or_init(|| error);
        }
    }

    /// Long runs of groups at first and single ones at the end, so that the threads end together.
    /// They go out in order, so a group that waits for an earlier one cannot wait for ever.
    fn claim(&self) -> Option<Range<u64>> {
        let share = |first: u64| match self.threads {
            1 => self.groups,
            threads => first + (self.groups - first).div_ceil(4 * threads),
        };
        let advance = |first| (first < self.groups).then(|| share(first));
        let first = self.next.fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some(first..share(first))
    }
}

fn with_scratch(size: usize, work: impl FnOnce(*mut u8) -> Result<()>) -> Result<()> {
    let map = |size| {
        Pages::new(size)
            .map_err(|cause| error!(OUT_OF_RESOURCES, "a kernel's private memory: {cause}"))
    };
    if size > KEPT_SCRATCH {
        return work(map(size)?.start().as_ptr());
    }
    // A thread that is ending has lost its own.
    let kept = SCRATCH.try_with(Cell::take).ok().flatten();
    let pages = kept.map_or_else(|| map(KEPT_SCRATCH), Ok)?;
    let outcome = work(pages.start().as_ptr());
    _ = SCRATCH.try_with(|kept| kept.set(Some(pages)));
    outcome
}
