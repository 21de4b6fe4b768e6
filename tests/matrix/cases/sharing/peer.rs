//! A second process on the same adapter, which exports what a test tells it to.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde::{Deserialize, Serialize};

use super::ipc::{self, Given};
use crate::cases::reusable_events::signal;
use crate::cases::virtual_memory::Space;
use crate::client::command::*;
use crate::client::*;

const ANSWER: &str = "@matrix peer ";

/// Each acts on the peer's one queue and one event, and on the memory that it made last.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Gives the handle of new device memory, of this size and filled with this byte.
    Allocate(usize, u8),
    /// Likewise for one granule of physical memory.
    CreatePhysical(u8),
    /// Gives the handle of the event.
    Event,
    Fill(u8),
    /// Gives the first and the last byte of the memory, once the event has been signalled.
    Read,
    Signal,
    ShutGate,
    OpenGate,
    Finish,
    Free {
        in_queue_order: bool,
    },
    /// Makes and keeps many allocations of the memory's size, in both ways, filled with this byte.
    Churn(u8),
    /// Gives the bytes that its pools have on loan.
    BytesInUse,
    /// Leaves a child that sleeps until the test's end of the pipe closes.
    Fork,
}

pub struct Peer {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Peer {
    pub fn start() -> Self {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        command
            .arg("--peer")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self { child, answers }
    }

    #[track_caller]
    pub fn ask(&mut self, request: Request) -> Vec<u8> {
        case!("the peer: {request:?}");
        let line = serde_json::to_string(&request).unwrap();
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        let mut lines = (&mut self.answers).lines().map_while(Result::ok);
        let answer = lines.find_map(|line| serde_json::from_str(line.strip_prefix(ANSWER)?).ok());
        answer.expect("the peer has died")
    }

    #[track_caller]
    pub fn tell<const N: usize>(&mut self, requests: [Request; N]) {
        for request in requests {
            self.ask(request);
        }
    }

    pub fn bytes_in_use(&mut self) -> usize {
        usize::from_ne_bytes(self.ask(Request::BytesInUse).try_into().unwrap())
    }

    pub fn kill(&mut self) {
        // A wait would close the pipe, which the peer's forked child lives by.
        let pipe = self.child.stdin.take();
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        self.child.stdin = pipe;
    }

    /// Lets it free everything and return from `main`.
    pub fn exit(&mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn serve() {
    let f = Fixture::new();
    let (context, event) = (*f.context, ipc::new_event(&f));
    let (mut start, mut size, mut gate, mut physical) = (Ptr::NULL, 0, None, None);
    let allocate = |size| -> *mut _ {
        get!(urUSMDeviceAlloc(
            context,
            f.device,
            null(),
            UsmPoolHandle::NULL,
            size
        ))
    };
    for line in std::io::stdin().lines() {
        let mut answer = Vec::new();
        match serde_json::from_str(&line.unwrap()).unwrap() {
            Request::Allocate(bytes, byte) => {
                (start, size) = (Ptr(allocate(bytes) as usize), bytes);
                f.queue.run(fill(start, &[byte], size));
                answer = Given::of_memory(&f, start).bytes();
            }
            Request::CreatePhysical(byte) => {
                let space = std::mem::ManuallyDrop::new(Space::new(&f));
                let memory = physical.insert(ipc::new_physical(&f, space.granule));
                space.map(0, memory);
                (start, size) = (space.at(0), space.granule);
                f.queue.run(fill(start, &[byte], size));
                answer = Given::of_physical(&f, **memory).bytes();
            }
            Request::Event => answer = Given::of_event(*event).bytes(),
            Request::Fill(byte) => f.queue.push(fill(start, &[byte], size)),
            Request::Read => {
                f.queue.submit(marker(), &[*event]);
                let bytes = ipc::download(&f, start, size);
                answer = vec![bytes[0], bytes[size - 1]];
            }
            Request::Signal => signal(&f.queue, &event),
            Request::ShutGate => gate = Some(f.queue.gate()),
            Request::OpenGate => drop(gate.take()),
            Request::Finish => f.queue.finish(),
            Request::Free {
                in_queue_order: false,
            } => ok!(urUSMFree(context, start.raw())),
            Request::Free {
                in_queue_order: true,
            } => {
                let pool = UsmPoolHandle::NULL;
                ok!(urEnqueueUSMFreeExp(
                    *f.queue,
                    pool,
                    start.raw(),
                    0,
                    null(),
                    null_mut()
                ));
            }
            Request::Churn(byte) => {
                for _ in 0..4 {
                    let (pool, mut ordered) = (UsmPoolHandle::NULL, null_mut());
                    ok!(urEnqueueUSMDeviceAllocExp(
                        *f.queue,
                        pool,
                        size,
                        null(),
                        0,
                        null(),
                        &mut ordered,
                        null_mut()
                    ));
                    for other in [ordered, allocate(size)] {
                        f.queue.push(fill(Ptr(other as usize), &[byte], size));
                    }
                }
            }
            Request::BytesInUse => {
                answer.extend(f.counter(ext::DEVICE_INFO_BYTES_IN_USE).to_ne_bytes())
            }
            // SAFETY: the child makes only system calls.
            Request::Fork => unsafe {
                if libc::fork() == 0 {
                    libc::poll(
                        &mut libc::pollfd {
                            fd: 0,
                            events: 0,
                            revents: 0,
                        },
                        1,
                        -1,
                    );
                    libc::_exit(0);
                }
            },
        }
        println!("{ANSWER}{}", serde_json::to_string(&answer).unwrap());
    }
}
