//! Commands on pointers. The caller of each must keep them valid until it ends.

use std::ptr::NonNull;

use ur_api::ur::{self, CommandType};
use ur_api::{Result, ensure};

use super::args::Data;
use super::checked::{self, line, plane};
use super::enqueue::{EventOut, enqueue};
use crate::handle::Ref;
use crate::object::event::EventList;
use crate::object::queue::Queue;
use crate::work::Work;

pub unsafe fn enqueue_usm_memcpy(
    queue: Ref<Queue>,
    blocking: bool,
    to: NonNull<u8>,
    from: NonNull<u8>,
    size: usize,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let context = &queue.context;
    let work = Work::copy(line(context, to, size)?, line(context, from, size)?)?;
    // SAFETY: the program keeps `size` bytes valid at both pointers until the copy ends.
    unsafe {
        enqueue(
            &queue,
            CommandType::USM_MEMCPY,
            work,
            blocking,
            after,
            event,
        )
    }
}

pub unsafe fn enqueue_usm_memcpy_2d(
    queue: Ref<Queue>,
    blocking: bool,
    to: NonNull<u8>,
    to_pitch: usize,
    from: NonNull<u8>,
    from_pitch: usize,
    width: usize,
    height: usize,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let plane = |pointer, pitch| plane(&queue.context, pointer, pitch, width, height);
    let work = Work::copy(plane(to, to_pitch)?, plane(from, from_pitch)?)?;
    // SAFETY: the program keeps both regions valid until the copy ends.
    unsafe {
        enqueue(
            &queue,
            CommandType::USM_MEMCPY_2D,
            work,
            blocking,
            after,
            event,
        )
    }
}

pub unsafe fn enqueue_usm_fill(
    queue: Ref<Queue>,
    to: NonNull<u8>,
    length: usize,
    pattern: NonNull<u8>,
    size: usize,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    // SAFETY: the program passes a readable pattern, and keeps `to` valid until the fill ends.
    unsafe {
        let work = checked::fill(line(&queue.context, to, size)?, pattern, length)?;
        enqueue(&queue, CommandType::USM_FILL, work, false, after, event)
    }
}

pub unsafe fn enqueue_usm_fill_2d(
    queue: Ref<Queue>,
    to: NonNull<u8>,
    pitch: usize,
    length: usize,
    pattern: NonNull<u8>,
    width: usize,
    height: usize,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    ensure!(
        length.is_power_of_two(),
        INVALID_SIZE,
        "patternSize is {length}, not a power of two"
    );
    // SAFETY: the program passes a readable pattern, and keeps `to` valid until the fill ends.
    unsafe {
        let work = checked::fill(
            plane(&queue.context, to, pitch, width, height)?,
            pattern,
            length,
        )?;
        enqueue(&queue, CommandType::USM_FILL_2D, work, false, after, event)
    }
}

pub unsafe fn enqueue_usm_prefetch(
    queue: Ref<Queue>,
    pointer: Data,
    size: usize,
    flags: ur::UsmMigrationFlags,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let work = checked::prefetch(&queue.context, pointer, size, flags)?;
    // SAFETY: the program keeps `size` bytes at `pointer` allocated until the command ends.
    unsafe { enqueue(&queue, CommandType::USM_PREFETCH, work, false, after, event) }
}

pub unsafe fn enqueue_usm_advise(
    queue: Ref<Queue>,
    pointer: Data,
    size: usize,
    advice: ur::UsmAdviceFlags,
    event: EventOut,
) -> Result<()> {
    let work = checked::advise(&queue.context, pointer, size, advice)?;
    // SAFETY: the program keeps `size` bytes at `pointer` allocated until the command ends.
    unsafe {
        enqueue(
            &queue,
            CommandType::USM_ADVISE,
            work,
            false,
            EventList::new(),
            event,
        )
    }
}
