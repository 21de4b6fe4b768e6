use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use core_mem::region::Span;
use parking_lot::Mutex;

use crate::command::conform;
use crate::memory::{self, Memory, Route, User};
use crate::{Access, AsRegion, Buffer, Event, Pod, Queue, Result, transfer};

/// Makes buffers over borrowed memory, and copies to and from it. See [`scope`].
pub struct Scope<'scope, 'env: 'scope> {
    lent: Mutex<Vec<Arc<Memory>>>,
    transfers: Mutex<Vec<Event>>,
    invariant: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// Lends memory to devices while `work` runs, as `std::thread::scope` lends it to threads.
///
/// At the end it waits for its transfers and closes every buffer that it made, even after a panic or
/// a `mem::forget`. It gives the error of `work`, or else the first of a command or a write-back.
///
/// Until then the memory cannot be freed:
/// ```compile_fail,E0505
/// let mut bytes = vec![0_u8; 64];
/// ferrule::scope(|scope| {
///     std::mem::forget(scope.buffer(&mut bytes));
///     drop(bytes);
///     Ok(())
/// });
/// ```
/// nor changed:
/// ```compile_fail,E0499
/// let mut bytes = vec![0_u8; 64];
/// ferrule::scope(|scope| {
///     drop(scope.buffer(&mut bytes));
///     bytes.push(1);
///     Ok(())
/// });
/// ```
/// It must outlive the scope:
/// ```compile_fail,E0597
/// ferrule::scope(|scope| {
///     let bytes = [0_u8; 64];
///     scope.read_only(&bytes);
///     Ok(())
/// });
/// ```
/// And no view of it gets out:
/// ```compile_fail,E0521
/// let (mut bytes, mut escaped) = ([0_u8; 64], None);
/// ferrule::scope(|scope| {
///     escaped = Some(scope.buffer(&mut bytes).slice(1..)?);
///     Ok(())
/// });
/// ```
pub fn scope<'env, R>(
    work: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<R>,
) -> Result<R> {
    let scope = Scope {
        lent: Mutex::default(),
        transfers: Mutex::default(),
        invariant: PhantomData,
    };
    let worked = catch_unwind(AssertUnwindSafe(|| work(&scope)));
    let (mut closed, mut callbacks) = (Ok(()), Vec::new());
    for transfer in scope.transfers.lock().drain(..) {
        closed = closed.and(transfer.wait());
    }
    for memory in scope.lent.lock().drain(..) {
        let mut state = memory.lock();
        closed = closed.and(state.close());
        callbacks.append(&mut state.callbacks);
    }
    // Only now, since a callback may panic.
    memory::run(callbacks);
    let value = worked.unwrap_or_else(|panic| resume_unwind(panic))?;
    closed.map(|()| value)
}

impl<'scope> Scope<'scope, '_> {
    /// A buffer in `elements`, at any alignment. The ranges that change are written back.
    pub fn buffer<T: Pod>(&'scope self, elements: &'scope mut [T]) -> Buffer<'scope, T> {
        self.lend(
            size_of_val(elements),
            elements.as_mut_ptr() as usize,
            Route::Back,
        )
    }

    /// A buffer with the write-back turned off: changes go to a shadow, and end with it.
    pub fn read_only<T: Pod>(&'scope self, elements: &'scope [T]) -> Buffer<'scope, T> {
        self.lend(
            size_of_val(elements),
            elements.as_ptr() as usize,
            Route::Nowhere,
        )
    }

    /// A buffer that starts as `from`, and is written back whole to `to`, which is as long.
    pub fn redirected<T: Pod>(
        &'scope self,
        to: &'scope mut [T],
        from: &'scope [T],
    ) -> Result<Buffer<'scope, T>> {
        let size = size_of_val(from);
        conform(Span::line(0, size_of_val(to)), Span::line(0, size))?;
        Ok(self.lend(
            size,
            from.as_ptr() as usize,
            Route::Elsewhere(to.as_mut_ptr() as usize),
        ))
    }

    /// As [`Queue::write`], but it does not wait, and `from` is borrowed until the scope ends.
    pub fn upload<'a, T: Pod>(
        &'scope self,
        queue: &Queue,
        to: &impl AsRegion<'a, T>,
        from: &'scope [T],
    ) -> Result<Event> {
        let to = to.as_region().for_host(Access::Write)?;
        // SAFETY: `from` is borrowed for the whole scope, whose end waits for the event.
        unsafe { transfer::start_write(queue, to, from) }.map(|event| self.keep(event))
    }

    /// As [`Queue::read`], but it does not wait. The elements are in `to` when the scope has ended,
    /// and cannot be looked at sooner:
    /// ```compile_fail,E0502
    /// # let queue = ferrule::Queue::on(ferrule::Device::best().unwrap()).unwrap();
    /// let (buffer, mut bytes) = (ferrule::Buffer::zeroed(64).unwrap(), vec![0_u8; 64]);
    /// ferrule::scope(|scope| {
    ///     scope.download(&queue, &mut bytes, &buffer)?;
    ///     Ok(bytes[0])
    /// });
    /// ```
    pub fn download<'a, T: Pod>(
        &'scope self,
        queue: &Queue,
        to: &'scope mut [T],
        from: &impl AsRegion<'a, T>,
    ) -> Result<Event> {
        let from = from.as_region().for_host(Access::Read)?;
        // SAFETY: `to` is borrowed uniquely for the whole scope, whose end waits for the event.
        unsafe { transfer::start_read(queue, to, from) }.map(|event| self.keep(event))
    }

    fn keep(&self, event: Event) -> Event {
        self.transfers.lock().push(event.clone());
        event
    }

    fn lend<T: Pod>(&self, size: usize, address: usize, route: Route) -> Buffer<'scope, T> {
        let buffer = Buffer::over(
            size,
            User {
                address,
                route,
                _owner: None,
            },
        );
        self.lent.lock().push(buffer.operand.memory.clone());
        buffer
    }
}
