//! A program's variables. The caller of a command must keep its pointer valid until it ends.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use core_mem::region::{self, Span};
use ur_api::Result;
use ur_api::ur::CommandType;

use super::args::{Out, write_optional};
use super::enqueue::{EventOut, enqueue};
use crate::handle::Ref;
use crate::memory::Located;
use crate::object::device::Device;
use crate::object::event::EventList;
use crate::object::program::Program;
use crate::object::queue::Queue;
use crate::work::{Operand, Work};

pub fn program_get_global_variable_pointer(
    device: Ref<Device>,
    program: Ref<Program>,
    name: &CStr,
    size: Option<Out<usize>>,
    out: Out<*mut c_void>,
) -> Result<()> {
    let block = program.global(&device, name)?;
    write_optional(size, block.size)?;
    out.write(block.start.address as *mut c_void)
}

pub unsafe fn enqueue_device_global_variable_write(
    queue: Ref<Queue>,
    program: Ref<Program>,
    name: &CStr,
    blocking: bool,
    size: usize,
    offset: usize,
    from: NonNull<u8>,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let to = variable(&queue, &program, name, Span::line(offset, size))?;
    let work = Work::copy(to, Operand::at(&queue.context, from, Span::line(0, size))?)?;
    // SAFETY: the program keeps `size` bytes at `from` readable until the command ends.
    unsafe {
        enqueue(
            &queue,
            CommandType::DEVICE_GLOBAL_VARIABLE_WRITE,
            work,
            blocking,
            after,
            event,
        )
    }
}

pub unsafe fn enqueue_device_global_variable_read(
    queue: Ref<Queue>,
    program: Ref<Program>,
    name: &CStr,
    blocking: bool,
    size: usize,
    offset: usize,
    to: NonNull<u8>,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let from = variable(&queue, &program, name, Span::line(offset, size))?;
    let work = Work::copy(Operand::at(&queue.context, to, Span::line(0, size))?, from)?;
    // SAFETY: the program keeps `size` bytes at `to` writable until the command ends.
    unsafe {
        enqueue(
            &queue,
            CommandType::DEVICE_GLOBAL_VARIABLE_READ,
            work,
            blocking,
            after,
            event,
        )
    }
}

fn variable(queue: &Queue, program: &Arc<Program>, name: &CStr, span: Span) -> Result<Operand> {
    queue.context.check_owns(&program.context, "hProgram")?;
    let block = program.global(&queue.device, name)?;
    region::check_within(&span, block.size, "a variable")?;
    let located = Located::on(
        queue.device.physical,
        span.at(block.start.advance(span.start)),
    );
    Ok(Operand::Variable(located, program.clone()))
}
