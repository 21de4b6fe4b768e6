//! The batches of one stream: the open one, those in flight, and those kept for reuse.

use std::collections::VecDeque;
use std::sync::Arc;

use ash::vk;
use ur_api::backend::StreamRole;
use ur_api::{Error, Result};

use super::Shared;
use super::batch::{Batch, MOST_COMMANDS};
use super::semaphore::Semaphore;
use crate::encoder::Encoder;
use crate::gpu::{Engine, Queue};
use crate::status::Checked;

/// The weight of batches in flight past which recording waits for the device.
const MOST_BACKLOG: usize = 64 * MOST_COMMANDS;

/// Batches are numbered on from where the stream's semaphore stood, and each signals its number.
pub struct Batcher {
    open: Option<Batch>,
    in_flight: VecDeque<Batch>,
    backlog: usize,
    submitted: u64,
    /// The engine of the last batch that was submitted.
    engine: Engine,
    latest_stamp: u64,
    /// Why the stream stopped. Later commands might need the results of those that were lost.
    failure: Option<Error>,
    lanes: [Lane; 3],
    semaphore: Arc<Semaphore>,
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
    pub fn new(shared: Arc<Shared>, semaphore: Arc<Semaphore>, role: StreamRole) -> Self {
        let lanes = shared.gpu.assign_queues(role).map(|queue| Lane {
            queue,
            pool: vk::CommandPool::null(),
            idle: Vec::new(),
        });
        Self {
            open: None,
            in_flight: VecDeque::new(),
            backlog: 0,
            submitted: semaphore.seen(),
            engine: Engine::Compute,
            latest_stamp: 0,
            failure: None,
            lanes,
            semaphore,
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

    /// The engine that the stream's latest work is on.
    pub fn engine(&self) -> Engine {
        self.open.as_ref().map_or(self.engine, Batch::engine)
    }

    pub fn open_batch(&mut self) -> Option<&mut Batch> {
        self.open.as_mut()
    }

    /// The batch to wait for before recording more, if the device is too far behind.
    pub fn overdue(&self) -> Option<u64> {
        let oldest = self.in_flight.front()?;
        (self.backlog > MOST_BACKLOG).then_some(oldest.value)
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
        if let Err(error) = batch.submit(&self.shared, queue, &self.semaphore) {
            return Err(self.failure.insert(error).clone());
        }
        (self.submitted, self.engine) = (batch.value, batch.engine());
        self.backlog += batch.weight();
        self.in_flight.push_back(batch);
        Ok(())
    }

    /// Makes sure that the batch numbered `value` has gone to the device.
    pub fn flush_through(&mut self, value: u64) -> Result<()> {
        if value > self.submitted {
            self.flush()
        } else {
            Ok(())
        }
    }

    /// Retires the batches that are known to have ended.
    pub fn retire(&mut self) -> Result<()> {
        let seen = self.semaphore.seen();
        while self
            .in_flight
            .front()
            .is_some_and(|oldest| oldest.value <= seen)
            && let Some(mut batch) = self.in_flight.pop_front()
        {
            self.backlog -= batch.weight();
            // SAFETY: the semaphore has reached the batch's number.
            if let Err(error) = unsafe { batch.retire(&self.shared, &mut self.latest_stamp) } {
                return Err(self.failure.insert(error).clone());
            }
            self.lanes[batch.engine() as usize].idle.push(batch);
        }
        Ok(())
    }

    fn begin(&mut self, engine: Engine) -> Result<Batch> {
        let busy = !self.semaphore.has_reached(self.submitted)?;
        self.retire()?;
        let mut batch = self.lanes[engine as usize].take_batch(&self.shared, engine)?;
        // A barrier orders work within a queue, and only a semaphore between two. Neither is needed
        // once the host has seen the work end.
        let same_queue = engine == self.engine;
        batch.begin(&self.shared, self.submitted + 1, busy && same_queue)?;
        if busy && !same_queue {
            batch.wait_for(&self.semaphore, self.submitted);
        }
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
        let _ = self.semaphore.wait(self.submitted);
        for lane in &self.lanes {
            // SAFETY: none of the pool's command buffers is running.
            unsafe { self.shared.gpu.destroy_command_pool(lane.pool, None) };
        }
    }
}
