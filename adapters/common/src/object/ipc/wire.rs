//! The exchange on the socket: the importer sends the handle, and gets one message back.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use core_mem::host::Descriptor;
use rustix::io::retry_on_intr;
use rustix::net::sockopt::socket_peercred;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::geteuid;
use ur_api::backend::BlockHandle;
use ur_api::ur::Status;
use ur_api::{Error, Result, ensure, error};

use super::handle::{IpcHandle, socket_address};

/// An exporter that has been stopped must not hang its importers.
const PATIENCE: Duration = Duration::from_secs(10);

/// The status, the four numbers of a [`Reply`], and its token.
type Message = [u64; 13];

pub struct Reply {
    pub block: BlockHandle,
    /// Of the allocation or the physical memory.
    pub size: usize,
    /// The same for all handles of one allocation, while any of them is open.
    pub identity: usize,
}

impl Reply {
    /// For what is one whole descriptor.
    pub fn whole(descriptor: OwnedFd, size: usize) -> Self {
        let block = BlockHandle {
            descriptor: Some(descriptor),
            token: [0; 64],
            size,
            offset: 0,
        };
        Self {
            block,
            size,
            identity: 0,
        }
    }

    pub fn into_descriptor(self) -> Result<Descriptor> {
        let missing = || error!(INVALID_VALUE, "the exporter sent no descriptor");
        self.block
            .descriptor
            .map(Descriptor::new)
            .ok_or_else(missing)
    }
}

impl IpcHandle {
    /// Asks the exporter. It keeps what it has described for as long as the connection is open.
    pub fn open(&self) -> Result<(Reply, Descriptor)> {
        let connect = || {
            let stream = UnixStream::connect_addr(&socket_address(self.server)?)?;
            stream.set_read_timeout(Some(PATIENCE))?;
            Ok(Descriptor::new(stream))
        };
        let connection = connect().map_err(unreachable)?;
        ensure!(
            is_our_user(connection.as_fd()),
            INVALID_OPERATION,
            "the handle is from another user's process"
        );
        let request = bytemuck::bytes_of(self);
        let sent = retry_on_intr(|| net::send(&connection, request, SendFlags::NOSIGNAL));
        sent.map_err(|cause| unreachable(cause.into()))?;
        Ok((receive(connection.as_fd())?, connection))
    }
}

fn unreachable(cause: io::Error) -> Error {
    match cause.raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE) => error!(OUT_OF_RESOURCES, "opening a handle: {cause}"),
        Some(libc::EAGAIN) => error!(
            OUT_OF_RESOURCES,
            "the exporter has not answered in {PATIENCE:?}"
        ),
        _ => error!(
            INVALID_VALUE,
            "the handle is damaged, or its process has ended or is in another network namespace: {cause}"
        ),
    }
}

pub(super) fn is_our_user(connection: BorrowedFd<'_>) -> bool {
    socket_peercred(connection).is_ok_and(|peer| peer.uid == geteuid())
}

/// It never waits. If it fails, the importer finds the connection closed.
pub(super) fn send(connection: BorrowedFd<'_>, reply: Result<&Reply, Status>) -> io::Result<()> {
    let (mut message, mut descriptor) = (Message::default(), None);
    match reply {
        Ok(Reply {
            block,
            size,
            identity,
        }) => {
            let numbers = [*size, *identity, block.size, block.offset].map(|number| number as u64);
            message[1..5].copy_from_slice(&numbers);
            bytemuck::cast_slice_mut(&mut message[5..]).copy_from_slice(&block.token);
            descriptor = block.descriptor.as_ref().map(AsFd::as_fd);
        }
        Err(status) => message[0] = status.0.into(),
    }
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut room);
    if descriptor.is_some() {
        control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    }
    let bytes = [IoSlice::new(bytemuck::bytes_of(&message))];
    net::sendmsg(
        connection,
        &bytes,
        &mut control,
        SendFlags::NOSIGNAL | SendFlags::DONTWAIT,
    )?;
    Ok(())
}

fn receive(connection: BorrowedFd<'_>) -> Result<Reply> {
    let mut message = Message::default();
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut room);
    let mut bytes = [IoSliceMut::new(bytemuck::bytes_of_mut(&mut message))];
    let received = retry_on_intr(|| {
        net::recvmsg(
            connection,
            &mut bytes,
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )
    });
    let received = received.map_err(|cause| unreachable(cause.into()))?;
    if received.bytes != size_of::<Message>() {
        return Err(unreachable(io::ErrorKind::UnexpectedEof.into()));
    }
    ensure!(
        !received.flags.contains(net::ReturnFlags::CTRUNC),
        OUT_OF_RESOURCES,
        "this process can open no more descriptors"
    );
    let [status, size, identity, block_size, offset, token @ ..] = message;
    match Status(status as u32) {
        Status::SUCCESS => {}
        Status::INVALID_VALUE => {
            return Err(error!(
                INVALID_VALUE,
                "the handle is damaged, or has been put or freed"
            ));
        }
        status => {
            return Err(Error::new(
                status,
                "the exporter's driver failed; see its log",
            ));
        }
    }
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    let block = BlockHandle {
        descriptor,
        token: bytemuck::cast(token),
        size: block_size as usize,
        offset: offset as usize,
    };
    Ok(Reply {
        block,
        size: size as usize,
        identity: identity as usize,
    })
}
