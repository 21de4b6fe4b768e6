//! A code object on one device, and the launches of its kernels.

use crate::call::{Outcome, require};
use crate::device::{Gpu, LOCAL_MEMORY};
use crate::memory::{self, Kind};
use crate::transfer::Rows;
use crate::{Code, CodeObject, Group, Kernel};

pub struct Module {
    pub gpu: &'static Gpu,
    pub code: &'static CodeObject,
    /// The name, the address and the size of each variable.
    pub globals: Vec<(&'static str, usize, usize)>,
}

#[derive(Clone)]
pub struct Launch {
    pub kernel: &'static Kernel,
    pub count: [u32; 3],
    pub size: [u32; 3],
    pub local_memory: usize,
    pub arguments: Vec<Vec<u8>>,
}

impl Module {
    pub fn load(code: &'static CodeObject) -> Outcome<Self> {
        let gpu = Gpu::current();
        if code.processor != gpu.processor() {
            return Err(Code::NO_BINARY_FOR_GPU.into());
        }
        let mut globals = Vec::new();
        for (name, bytes) in &code.globals {
            let address = memory::allocate(Kind::Device, bytes.len(), 0)?;
            let storage = Rows::line(address, bytes.len())?.first_byte();
            // SAFETY: the new allocation has that size.
            unsafe { storage.copy_from(bytes.as_ptr(), bytes.len()) };
            globals.push((*name, address, bytes.len()));
        }
        Ok(Self { gpu, code, globals })
    }

    pub fn free_globals(&self) -> Outcome {
        let free = |&(_, address, _)| memory::free(address, &[Kind::Device]);
        self.globals.iter().try_for_each(free)
    }

    pub fn run(&self, launch: &Launch) -> Result<(), Code> {
        let locate = |address, size| {
            let bytes = Rows::line(address, size).ok()?;
            bytes.require_reachable(self.gpu).ok()?;
            Some(bytes.first_byte())
        };
        // Backwards, since hardware promises no order.
        let along = |axis: usize| (0..launch.count[axis]).rev();
        let mut ids =
            along(2).flat_map(|z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])));
        ids.try_for_each(|id| {
            (launch.kernel.body)(&Group {
                id,
                size: launch.size,
                count: launch.count,
                local_memory: launch.local_memory,
                arguments: &launch.arguments,
                globals: &self.globals,
                locate: &locate,
            })
        })
    }
}

impl Launch {
    pub fn check(&self) -> Outcome {
        let Self {
            kernel,
            count,
            size,
            ..
        } = *self;
        let is_countable = |axis: usize| count[axis].checked_mul(size[axis]).is_some_and(|n| n > 0);
        require!(
            (0..3).all(is_countable)
                && count[0] <= i32::MAX as u32
                && count[1].max(count[2]) <= 65536,
            INVALID_VALUE,
            "{count:?} groups of {size:?} are none or too many"
        );
        let items: u128 = size.into_iter().map(u128::from).product();
        require!(
            items <= kernel.largest_group.into()
                && kernel
                    .required_group
                    .is_none_or(|required| required == size),
            LAUNCH_FAILURE,
            "{} was not built for groups of {size:?}",
            kernel.name
        );
        let local_memory = kernel.local_memory + self.local_memory;
        require!(
            local_memory <= LOCAL_MEMORY,
            INVALID_VALUE,
            "{local_memory} bytes of local memory are too many"
        );
        Ok(())
    }
}
