//! Two independent commands at once, on one queue or on two.

use anyhow::Result;

use super::spin::Spin;
use super::timing::Trial;
use super::trials::{Shared, transfer};
use crate::memory::{Direction, Route};
use crate::ur::{Order, Queue};

/// A trial of one command, which can also run beside another.
pub trait Job: Trial {
    /// Enqueues the command, and does not wait for it.
    ///
    /// # Safety
    /// The queue is in the job's context. Until it has finished, the caller keeps the job and does
    /// nothing else with it.
    unsafe fn start(&mut self, queue: &Queue<'_>) -> Result<()>;
}

#[derive(Clone, Copy)]
pub enum Pair {
    /// An upload and a download.
    Transfers { pinned: bool },
    /// A pinned upload, and a kernel that takes about as long.
    CopyAndKernel,
}

#[derive(Clone, Copy)]
pub enum Queues {
    One(Order),
    TwoInOrder,
}

pub struct Overlap<'a> {
    /// Releasing a queue finishes it, so these must be dropped before the jobs' memory.
    queues: Vec<Queue<'a>>,
    jobs: [Box<dyn Job + 'a>; 2],
}

impl<'a> Overlap<'a> {
    /// Each copy has `size` bytes.
    pub fn new(pair: Pair, queues: Queues, size: usize, shared: &Shared<'a>) -> Result<Self> {
        let Shared { queue, noise, .. } = *shared;
        let data = &noise[1..=size];
        let jobs = match pair {
            Pair::Transfers { pinned } => [
                transfer(queue, Direction::Up, pinned, data)?,
                // Other bytes, so that a mix-up of the two copies shows.
                transfer(queue, Direction::Down, pinned, &noise[..size])?,
            ],
            Pair::CopyAndKernel => {
                let mut copy = transfer(queue, Direction::Up, true, data)?;
                let mut kernel = Spin::new(queue, data)?;
                kernel.rounds = match shared.rounds.get() {
                    Some(rounds) => rounds,
                    None => kernel.rounds_to_match(&mut *copy)?,
                };
                shared.rounds.set(Some(kernel.rounds));
                [Box::new(kernel), copy]
            }
        };
        let queues = match queues {
            Queues::One(order) => vec![queue.sibling(order)?],
            Queues::TwoInOrder => vec![queue.sibling(Order::In)?, queue.sibling(Order::In)?],
        };
        Ok(Self { queues, jobs })
    }
}

impl Trial for Overlap<'_> {
    fn run(&mut self, times: u32) -> Result<()> {
        for _ in 0..times {
            for (job, queue) in self.jobs.iter_mut().zip(self.queues.iter().cycle()) {
                // SAFETY: the queues finish below. After an error the trial is only dropped, which
                // finishes them first.
                unsafe { job.start(queue) }?;
            }
            // Without this, the second queue might hold its command while the first is finished.
            self.queues.iter().try_for_each(Queue::flush)?;
            self.queues.iter().try_for_each(Queue::finish)?;
        }
        Ok(())
    }

    fn poison(&mut self) -> Result<()> {
        self.jobs.iter_mut().try_for_each(|job| job.poison())
    }

    fn verify(&self) -> Result<()> {
        self.jobs.iter().try_for_each(|job| job.verify())
    }
}
