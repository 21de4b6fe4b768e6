//! The exporter's side: one socket and one thread, which start with the first handle.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::time::Duration;
use std::{iter, thread};

use bytemuck::Zeroable;
use core_mem::host::Descriptor;
use ferrule_trace::log;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{self, RecvFlags, SocketFlags};
use ur_api::ur::Status;
use ur_api::{Result, error};

use super::handle::{IpcHandle, Nonce, Subject, nonce, socket_address};
use super::wire::{self, Reply};
use crate::driver::contain;

/// How long to leave a connection waiting when the process has no descriptor for it.
const PAUSE: Duration = Duration::from_millis(10);

type Offer = Arc<dyn Fn() -> Result<Answer> + Send + Sync>;

static NAME: Mutex<Option<Nonce>> = Mutex::new(None);
static OFFERS: Mutex<BTreeMap<IpcHandle, Offer>> = Mutex::new(BTreeMap::new());

pub struct Answer {
    pub reply: Reply,
    /// What to keep until the importer closes its connection, or ends.
    pub lease: Option<Arc<dyn Send + Sync>>,
}

struct Connection {
    socket: Descriptor,
    lease: Option<Arc<dyn Send + Sync>>,
}

pub fn offer(
    subject: Subject,
    answer: impl Fn() -> Result<Answer> + Send + Sync + 'static,
) -> Result<IpcHandle> {
    let mut name = NAME.lock();
    let server = name.map_or_else(start, Ok)?;
    *name = Some(server);
    let handle = IpcHandle {
        subject,
        server,
        secret: nonce()?,
    };
    OFFERS.lock().insert(handle, Arc::new(answer));
    Ok(handle)
}

pub fn withdraw(handle: &IpcHandle) {
    let _offer = OFFERS.lock().remove(handle);
}

fn start() -> Result<Nonce> {
    let name = nonce()?;
    let listen = || {
        let listener = UnixListener::bind_addr(&socket_address(name)?)?;
        listener.set_nonblocking(true)?;
        let listener = Descriptor::new(listener);
        let builder = thread::Builder::new().name("ferrule-ipc".into());
        builder.spawn(move || serve(&listener))
    };
    listen().map_err(|cause| error!(OUT_OF_RESOURCES, "listening for other processes: {cause}"))?;
    Ok(name)
}

fn serve(listener: &Descriptor) {
    let mut connections = Vec::<Connection>::new();
    loop {
        let sockets = iter::once(listener).chain(connections.iter().map(|open| &open.socket));
        let mut polled = Vec::from_iter(sockets.map(|socket| PollFd::new(socket, PollFlags::IN)));
        // After a failure nothing is ready, so the loop only goes round again.
        let _ = poll(&mut polled, None);
        let ready = Vec::from_iter(polled.iter().map(|socket| !socket.revents().is_empty()));

        let mut is_ready = ready[1..].iter();
        connections.retain_mut(|open| is_ready.next() != Some(&true) || open.answer().is_some());
        if ready[0] {
            match net::accept_with(listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK) {
                Ok(socket) if wire::is_our_user(socket.as_fd()) => connections.push(Connection {
                    socket: Descriptor::new(socket),
                    lease: None,
                }),
                Ok(_another_users) => {}
                Err(_) => thread::sleep(PAUSE),
            }
        }
    }
}

impl Connection {
    /// None if the connection is to be closed.
    fn answer(&mut self) -> Option<()> {
        let mut handle = IpcHandle::zeroed();
        let request = bytemuck::bytes_of_mut(&mut handle);
        let (length, _) = net::recv(&self.socket, request, RecvFlags::empty()).ok()?;
        if length != size_of::<IpcHandle>() || self.lease.is_some() {
            return None;
        }
        let offer = OFFERS.lock().get(&handle).cloned();
        let answer = offer.map_or(Err(Status::INVALID_VALUE), |offer| {
            let logged =
                contain(|| offer()).inspect_err(|error| log::warn!("opening a handle: {error}"));
            logged.map_err(|error| error.status())
        });
        let reply = answer.as_ref().map(|answer| &answer.reply);
        wire::send(self.socket.as_fd(), reply.map_err(|status| *status)).ok()?;
        self.lease = Some(answer.ok()?.lease?);
        Some(())
    }
}
