//! The batches of one stream: the open one, those in flight, and those kept for reuse.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use ash::vk;
use ur_api::backend::StreamRole;
use ur_api::{Error, Result};

use super::Shared;
use super::batch::{Batch, MOST_COMMANDS};
use crate::encoder::Encoder;
use crate::gpu::Engine;
use crate::queue::{Queue, Signal, Waits};
use crate::status::Checked;

/// The weight of batches in flight past which recording waits for the device.
const MOST_BACKLOG: usize = 64 * MOST_COMMANDS;

/// Batches are numbered from one, and end in that order.
pub struct Batcher {
    open: Option<Batch>,
    /// What the next batch must wait for. It is empty while a batch is open.
    waits: Waits,
    in_flight: VecDeque<(Batch, Signal)>,
    backlog: usize,
    submitted: u64,
    /// The engine of the last batch that was submitted.
    engine: Engine,
    latest_stamp: u64,
    /// Why the stream stopped. Later commands might need the results of those that were lost.
    failure: Option<Error>,
    /// The first batch that ended badly, as by a trap. It and all later ones report the failure.
    first_failed: u64,
    lanes: [Lane; 3],
    shared: Arc<Shared>,
}

/// What a stream keeps for one engine.
struct Lane {
    queue: Arc<Queue>,
    /// Null until first needed.
    pool: vk::CommandPool,
    idle: Vec<Batch>,
}

impl Batcher {
    pub fn new(shared: Arc<Shared>, role: StreamRole) -> Self {
        let lanes = shared.gpu.assign_queues(role).map(|queue| Lane {
            queue,
            pool: vk::CommandPool::null(),
            idle: Vec::new(),
        });
        Self {
            open: None,
            waits: Waits::default(),
            in_flight: VecDeque::new(),
            backlog: 0,
            submitted: 0,
            engine: Engine::Compute,
            latest_stamp: 0,
            failure: None,
            first_failed: u64::MAX,
            lanes,
            shared,
        }
    }

    /// The number of the last batch so far, open or not.
    pub fn end(&self) -> u64 {
        self.submitted + u64::from(self.open.is_some())
    }

    pub fn submitted(&self) -> u64 {
        self.submitted
    }

    fn retired(&self) -> u64 {
        self.submitted - self.in_flight.len() as u64
    }

    /// The end of a submitted batch, unless it has been retired.
    pub fn signal(&self, number: u64) -> Option<Signal> {
        let index = number.checked_sub(self.retired() + 1)?;
        (self.in_flight.get(index as usize)).map(|(_, signal)| signal.clone())
    }

    /// The engine that the stream's latest work is on. An idle stream keeps off the copy engines,
    /// where it would queue behind other streams' transfers.
    pub fn engine(&self) -> Engine {
        let latest = self.in_flight.back().map(|(batch, _)| batch);
        (self.open.as_ref().or(latest)).map_or(Engine::Compute, Batch::engine)
    }

    /// Holds later work back until `signal`. The wait goes with that work, to whichever engine
    /// runs it: on a compute queue it could leave a copy behind another stream's kernel.
    pub fn wait_for(&mut self, signal: Signal) -> Result<()> {
        self.flush()?;
        self.waits.add(signal);
        Ok(())
    }

    /// Opens a batch for the waits that no work has followed, so that the stream's end is after them.
    pub fn take_up_waits(&mut self) -> Result<()> {
        if self.waits.is_empty() {
            return Ok(());
        }
        self.record(Engine::Compute, |_| true, |_| Ok(()))
    }

    pub fn queue(&self, engine: Engine) -> &Arc<Queue> {
        &self.lanes[engine as usize].queue
    }

    pub fn open_batch(&mut self) -> Option<&mut Batch> {
        self.open.as_mut()
    }

    /// The batch to wait for before recording more, if the device is too far behind.
    pub fn overdue(&self) -> Option<u64> {
        (self.backlog > MOST_BACKLOG).then(|| self.retired() + 1)
    }

    pub fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Adds to a batch for `engine`: the open one, if it `suits`.
    pub fn record<T>(
        &mut self,
        engine: Engine,
        suits: impl FnOnce(&Batch) -> bool,
        write: impl FnOnce(&mut Batch) -> Result<T>,
    ) -> Result<T> {
        self.check()?;
        if self
            .open
            .as_ref()
            .is_some_and(|open| open.engine() != engine || !suits(open))
        {
            self.flush()?;
        }
        let batch = match &mut self.open {
            Some(batch) => batch,
            None => {
                let batch = self.begin(engine)?;
                self.open.insert(batch)
            }
        };
        let written = write(batch)?;
        if batch.is_full() {
            self.flush()?;
        }
        Ok(written)
    }

    pub fn flush(&mut self) -> Result<()> {
        let Some(mut batch) = self.open.take() else {
            return self.check();
        };
        let queue = &self.lanes[batch.engine() as usize].queue;
        let signal = batch.submit(&self.shared, queue);
        let signal = signal.inspect_err(|error| self.failure = Some(error.clone()))?;
        (self.submitted, self.engine) = (self.submitted + 1, batch.engine());
        self.backlog += batch.weight();
        self.in_flight.push_back((batch, signal));
        Ok(())
    }

    /// Makes sure that a batch has gone to the device.
    pub fn flush_through(&mut self, number: u64) -> Result<()> {
        if number > self.submitted {
            self.flush()
        } else {
            Ok(())
        }
    }

    /// # Safety
    /// That batch has ended.
    pub unsafe fn retire_through(&mut self, number: u64) -> Result<()> {
        while self.retired() < number
            && let Some((mut batch, _)) = self.in_flight.pop_front()
        {
            self.backlog -= batch.weight();
            // SAFETY: it ended no later than the caller's.
            match unsafe { batch.retire(&self.shared, &mut self.latest_stamp) } {
                Ok(()) => self.lanes[batch.engine() as usize].idle.push(batch),
                Err(error) => {
                    self.failure.get_or_insert(error);
                    self.first_failed = self.first_failed.min(self.retired());
                }
            }
        }
        match number >= self.first_failed {
            true => self.check(),
            false => Ok(()),
        }
    }

    fn begin(&mut self, engine: Engine) -> Result<Batch> {
        while let Some((_, oldest)) = self.in_flight.front()
            && oldest.has_come(&self.shared.gpu)?
        {
            // SAFETY: its signal has come.
            unsafe { self.retire_through(self.retired() + 1) }?;
        }
        let mut batch = self.lanes[engine as usize].take_batch(&self.shared, engine)?;
        // A barrier orders work within a queue, and only a semaphore between two. Neither is needed
        // once the host has seen the work end.
        let (latest, same_queue) = (self.in_flight.back(), engine == self.engine);
        batch.begin(&self.shared, latest.is_some() && same_queue)?;
        if let Some((_, signal)) = latest.filter(|_| !same_queue) {
            self.waits.add(signal.clone());
        }
        mem::swap(&mut batch.waits, &mut self.waits);
        Ok(batch)
    }
}

impl Lane {
    fn take_batch(&mut self, shared: &Shared, engine: Engine) -> Result<Batch> {
        if let Some(batch) = self.idle.pop() {
            return Ok(batch);
        }
        if self.pool == vk::CommandPool::null() {
            use vk::CommandPoolCreateFlags as Flags;
            let info = vk::CommandPoolCreateInfo::default()
                .flags(Flags::TRANSIENT | Flags::RESET_COMMAND_BUFFER)
                .queue_family_index(self.queue.family);
            // SAFETY: the device has this family.
            self.pool =
                unsafe { shared.gpu.create_command_pool(&info, None) }.of("vkCreateCommandPool")?;
        }
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        // SAFETY: the pool is this lane's alone.
        let commands =
            unsafe { shared.gpu.allocate_command_buffers(&info) }.of("vkAllocateCommandBuffers")?;
        Ok(Batch::new(Encoder::new(commands[0], engine)))
    }
}

impl Drop for Batcher {
    fn drop(&mut self) {
        // The stream has finished, unless it failed. Waiting fails only if the device is lost.
        if let Some((_, last)) = self.in_flight.back() {
            let _ = last.wait(&self.shared.gpu);
        }
        for lane in &self.lanes {
            // SAFETY: none of the pool's command buffers is running.
            unsafe { self.shared.gpu.destroy_command_pool(lane.pool, None) };
        }
    }
}
