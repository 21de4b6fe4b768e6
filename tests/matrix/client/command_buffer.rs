//! Command buffers. They take the same [`Command`] values as queues.

use super::*;

pub type CommandBuffer = Owned<ExpCommandBufferHandle>;
pub type SyncPoint = ExpCommandBufferSyncPoint;

/// The arguments that the `urCommandBufferAppend*` calls share.
#[derive(Clone, Copy)]
pub struct Append {
    pub buffer: ExpCommandBufferHandle,
    pub point_count: u32,
    pub points: *const SyncPoint,
    pub count: u32,
    pub waits: *const EventHandle,
    pub point: *mut SyncPoint,
    pub event: *mut EventHandle,
    pub name: *mut ExpCommandBufferCommandHandle,
}

impl Append {
    /// An append that waits for nothing and asks for nothing.
    pub fn to(buffer: ExpCommandBufferHandle) -> Self {
        let (point, event, name) = (null_mut(), null_mut(), null_mut());
        Self {
            buffer,
            point_count: 0,
            points: null(),
            count: 0,
            waits: null(),
            point,
            event,
            name,
        }
    }

    pub fn after_points(self, points: &[SyncPoint]) -> Self {
        Self {
            point_count: points.len() as u32,
            points: first_or_null(points),
            ..self
        }
    }

    pub fn after(self, waits: &[EventHandle]) -> Self {
        Self {
            count: waits.len() as u32,
            waits: first_or_null(waits),
            ..self
        }
    }
}

/// The appending form of a command, for [`Command::or_append`].
macro_rules! append {
    ($function:ident($($argument:expr),* $(,)?)) => {
        move |to: Append| ur!($function(
            to.buffer, $($argument,)* to.point_count, to.points, to.count, to.waits, to.point, to.event, to.name
        ))
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Linear,
    BySyncPoints,
    /// In order, too.
    Updatable,
}

impl Fixture {
    pub fn command_buffer(&self, order: Order) -> CommandBuffer {
        let description = ExpCommandBufferDesc {
            is_in_order: (order != Order::BySyncPoints).into(),
            is_updatable: (order == Order::Updatable).into(),
            ..Default::default()
        };
        Owned(get!(urCommandBufferCreateExp(
            *self.context,
            self.device,
            &description
        )))
    }

    /// Asserts that the queue refuses the command, and that a command buffer does the same.
    #[track_caller]
    pub fn refuses(&self, status: Status, command: Command) {
        if command.can_append() {
            let buffer = self.command_buffer(Order::Linear);
            command.expect_append(status, Append::to(*buffer));
            // The caller's checks will show it if something was recorded after all.
            buffer.finalize();
            self.queue.push(buffer.replay());
        }
        self.queue.refuses(status, command);
    }

    /// A finalized, in-order command buffer.
    #[track_caller]
    pub fn record<'a>(&self, commands: impl IntoIterator<Item = Command<'a>>) -> CommandBuffer {
        let buffer = self.command_buffer(Order::Linear);
        for command in commands {
            buffer.append(command, &[]);
        }
        buffer.finalize();
        buffer
    }
}

impl CommandBuffer {
    #[track_caller]
    pub fn append(&self, command: Command, after: &[SyncPoint]) -> SyncPoint {
        let mut point = 0;
        command.expect_append(
            Status::SUCCESS,
            Append {
                point: &raw mut point,
                ..Append::to(**self).after_points(after)
            },
        );
        point
    }

    /// Appends a command that waits for events and signals one.
    #[track_caller]
    pub fn append_between(&self, command: Command, waits: &[EventHandle]) -> Event {
        let mut event = EventHandle::NULL;
        command.expect_append(
            Status::SUCCESS,
            Append {
                event: &raw mut event,
                ..Append::to(**self).after(waits)
            },
        );
        Owned(event)
    }

    /// Appends a command that can be updated.
    #[track_caller]
    pub fn append_named(&self, command: Command) -> ExpCommandBufferCommandHandle {
        let mut name = ExpCommandBufferCommandHandle::NULL;
        command.expect_append(
            Status::SUCCESS,
            Append {
                name: &raw mut name,
                ..Append::to(**self)
            },
        );
        name
    }

    #[track_caller]
    pub fn finalize(&self) {
        ok!(urCommandBufferFinalizeExp(**self));
    }

    pub fn replay(&self) -> Command<'static> {
        command::replay(**self)
    }
}
