//! No descriptor is left behind, or reaches a child process.

use std::collections::BTreeMap;
use std::os::fd::RawFd;

use super::external_memory::{Exportable, Imported, is_open};
use super::ipc::{self, Given, open, open_event};
use super::peer::{Peer, Request};
use crate::client::*;

tests![Alone: none_is_left_and_no_child_gets_one];

/// With what each is.
fn open_descriptors() -> BTreeMap<RawFd, String> {
    let describe = |number: RawFd| {
        let target = std::fs::read_link(format!("/proc/self/fd/{number}")).ok()?;
        Some((number, target.display().to_string()))
    };
    (0..1024).filter_map(describe).collect()
}

fn none_is_left_and_no_child_gets_one() {
    let f = Fixture::new();
    let (exportable, mut peer) = (Exportable::new(&f, &noise(PAGE)), Peer::start());
    let handles = [Request::Allocate(PAGE, 1), Request::Event].map(|request| peer.ask(request));
    let share = |meanwhile: &dyn Fn()| {
        let f = Fixture::new();
        let (own, imported) = (
            ipc::new_event(&f),
            Imported::new(&f, exportable.export(), PAGE),
        );
        imported.map(0, PAGE);
        let _events =
            [&handles[1], &Given::of_event(*own).bytes()].map(|handle| open_event(&f, handle));
        let _memory = open(&f, &handles[0]);
        meanwhile();
    };
    // The first round starts what lasts: the socket, and whatever the driver keeps.
    share(&|| ());
    let before = open_descriptors();
    (0..10).for_each(|_| share(&|| ()));
    eventually("no more descriptors are open", || {
        open_descriptors().len() <= before.len()
    });

    let before = open_descriptors();
    share(&|| {
        let mut new = open_descriptors();
        new.retain(|number, what| before.get(number) != Some(what));
        case!("{new:?}");
        for &number in new.keys() {
            // SAFETY: the call takes any number, and changes nothing.
            let flags = unsafe { libc::fcntl(number, libc::F_GETFD) };
            assert_ne!(flags, 0, "{number} survives `exec`");
        }
        // A driver's own descriptors are its own affair.
        new.retain(|_, what| what.contains("ferrule") || what.contains("socket"));
        assert!(new.len() >= 7);
        // SAFETY: the child makes only system calls.
        unsafe {
            let (child, mut status) = (libc::fork(), 0);
            if child == 0 {
                libc::_exit(new.keys().filter(|number| is_open(**number)).count() as i32);
            }
            assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
        }
    });
}
