//! The things that a trace tells of.

use std::borrow::Cow;
use std::ffi::CStr;

use serde::{Deserialize, Serialize};

use crate::names::readable;

/// How bytes got where they were needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Route {
    /// Not at all: the device works on the program's own memory.
    InPlace,
    /// From host memory to host memory, by the host's cores.
    Host,
    /// Within a device, or between two.
    Device,
    /// Between a device and pinned memory.
    Pinned,
    /// Between a device and pageable memory, through the staging pipeline.
    Staged,
    /// The same, but so few that they were left to the driver.
    Driver,
    /// Into an aligned copy of the program's memory.
    Shadowed,
    /// Back into the program's memory, from a buffer over it.
    WrittenBack,
}

/// What took time. A number counts bytes.
#[derive(Clone, Copy)]
pub enum Activity<'a> {
    Call(&'static str),
    Move(Route, usize),
    /// One DMA of a staged transfer.
    Chunk(usize),
    Fill(usize),
    Kernel(&'a CStr),
    Replay,
    Hint,
    HostTask,
    /// A wait for another API's semaphore, or a signal of it.
    Semaphore,
    /// Of SPIR-V that the cache did not have, with one of its kernels.
    Compile(usize, &'a str),
    /// The submission of a product, transform or factorisation, with what runs it.
    Routine(&'a str),
    /// What the user could do for more speed.
    Advice(&'a str),
}

/// An activity as it is written down.
pub struct Slice {
    pub(crate) category: &'static str,
    pub(crate) name: Cow<'static, str>,
    pub(crate) bytes: Option<usize>,
    pub(crate) heading: Option<Heading>,
}

/// Where a slice counts in the totals.
#[derive(Clone, Copy)]
pub enum Heading {
    Route(Route),
    Kernels,
    Compilations,
    Routines,
    Advice,
}

impl Route {
    pub fn name(self) -> &'static str {
        match self {
            Self::InPlace => "in place",
            Self::Host => "on the host",
            Self::Device => "on the device",
            Self::Pinned => "pinned",
            Self::Staged => "staged",
            Self::Driver => "left to the driver",
            Self::Shadowed => "shadowed",
            Self::WrittenBack => "written back",
        }
    }
}

impl From<Activity<'_>> for Slice {
    fn from(activity: Activity<'_>) -> Self {
        let (category, name, bytes) = match activity {
            Activity::Call(name) => ("call", name.into(), None),
            Activity::Move(route, bytes) => ("transfer", route.name().into(), Some(bytes)),
            Activity::Chunk(bytes) => ("staging", "chunk".into(), Some(bytes)),
            Activity::Fill(bytes) => ("command", "fill".into(), Some(bytes)),
            Activity::Kernel(name) => ("kernel", readable(&name.to_string_lossy()).into(), None),
            Activity::Replay => ("command", "replay".into(), None),
            Activity::Hint => ("command", "hint".into(), None),
            Activity::HostTask => ("command", "host task".into(), None),
            Activity::Semaphore => ("command", "semaphore".into(), None),
            Activity::Compile(bytes, kernel) => ("compiler", readable(kernel).into(), Some(bytes)),
            Activity::Routine(route) => ("routine", route.to_owned().into(), None),
            Activity::Advice(text) => ("advice", text.to_owned().into(), None),
        };
        let heading = match activity {
            Activity::Move(route, _) => Some(Heading::Route(route)),
            Activity::Kernel(_) => Some(Heading::Kernels),
            Activity::Compile(..) => Some(Heading::Compilations),
            Activity::Routine(_) => Some(Heading::Routines),
            Activity::Advice(_) => Some(Heading::Advice),
            _ => None,
        };
        Self {
            category,
            name,
            bytes,
            heading,
        }
    }
}
