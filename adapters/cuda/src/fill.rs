//! Fills: the driver's memsets for one byte, and the kernels of `fill.ptx` for longer patterns.

use std::ffi::{CStr, c_void};
use std::{array, ptr};

use cudarc::driver::sys::{CUfunction, CUstream};
use ferrule_gpu::ffi::{Handle, output};
use parking_lot::Mutex;
use ur_api::Result;
use ur_api::backend::Region;

use crate::api::Api;

pub const LONGEST_PATTERN: usize = 256;
/// The bytes in one store.
const VECTOR: usize = 16;
/// The threads in a block, and the alignment of the vectors that a block stores together.
const BLOCK: usize = 256;
const BLOCKS_PER_UNIT: usize = 32;

const PTX: &str = concat!(include_str!("fill.ptx"), "\0");

pub struct Fills {
    api: &'static Api,
    /// Enough blocks to keep the device busy.
    full_grid: usize,
    /// Loaded on first use. The driver translates PTX itself, so no compiler is needed.
    kernels: Mutex<Option<Kernels>>,
}

#[derive(Clone, Copy)]
struct Kernels {
    line: Handle<CUfunction>,
    rows: Handle<CUfunction>,
}

impl Fills {
    pub fn new(api: &'static Api, units: u32) -> Self {
        Self {
            api,
            full_grid: units as usize * BLOCKS_PER_UNIT,
            kernels: Mutex::new(None),
        }
    }

    /// # Safety
    /// As for `Driver::fill`.
    pub unsafe fn submit(&self, stream: CUstream, to: &Region, pattern: &[u8]) -> Result<()> {
        let (start, width, height) = (to.start.address, to.extent.width, to.extent.height);
        // SAFETY: our caller passes a live stream and keeps the region valid, and no kernel leaves
        // it.
        unsafe {
            match (pattern, height) {
                (&[byte], 1) => self.api.cuMemsetD8Async(start as u64, byte, width, stream),
                (&[byte], _) => self.api.cuMemsetD2D8Async(
                    start as u64,
                    to.pitch.row,
                    byte,
                    width,
                    height,
                    stream,
                ),
                (_, 1) => {
                    let head = (start.next_multiple_of(BLOCK) - start).min(width);
                    let vectors = (width - head) / VECTOR;
                    // A thread stores one value, so its stride must be a whole number of patterns.
                    let blocks = vectors
                        .div_ceil(BLOCK)
                        .clamp(1, self.full_grid.next_multiple_of(pattern.len()));
                    self.launch(
                        self.kernels()?.line,
                        stream,
                        blocks,
                        [start, width, head, vectors],
                        pattern,
                    )
                }
                _ => {
                    let blocks = to.bytes().div_ceil(BLOCK).min(self.full_grid);
                    self.launch(
                        self.kernels()?.rows,
                        stream,
                        blocks,
                        [start, to.bytes(), width, to.pitch.row],
                        pattern,
                    )
                }
            }
        }
    }

    unsafe fn launch(
        &self,
        kernel: Handle<CUfunction>,
        stream: CUstream,
        blocks: usize,
        mut numbers: [usize; 4],
        pattern: &[u8],
    ) -> Result<()> {
        let mut period = pattern.len();
        let mut repeats = pattern.iter().copied().cycle();
        let mut tile: [u8; LONGEST_PATTERN + VECTOR] =
            array::from_fn(|_| repeats.next().unwrap_or(0));
        let [a, b, c, d] = numbers.each_mut().map(ptr::from_mut);
        let mut parameters: [*mut c_void; 6] = [
            a.cast(),
            b.cast(),
            c.cast(),
            d.cast(),
            (&raw mut period).cast(),
            tile.as_mut_ptr().cast(),
        ];
        let (grid, block, parameters) = (blocks as u32, BLOCK as u32, parameters.as_mut_ptr());
        // SAFETY: both kernels take these six parameters, which the driver copies.
        unsafe {
            self.api.cuLaunchKernel(
                kernel.0,
                grid,
                1,
                1,
                block,
                1,
                1,
                0,
                stream,
                parameters,
                ptr::null_mut(),
            )
        }
    }

    fn kernels(&self) -> Result<Kernels> {
        let mut kernels = self.kernels.lock();
        if let Some(kernels) = *kernels {
            return Ok(kernels);
        }
        // SAFETY: the text and the names end in a nul, and the module stays loaded if its kernels do.
        unsafe {
            let module = output(|module| self.api.cuModuleLoadData(module, PTX.as_ptr().cast()))?;
            let kernel = |name: &CStr| {
                output(|function| {
                    self.api
                        .cuModuleGetFunction(function, module, name.as_ptr())
                })
                .map(Handle)
            };
            let (line, rows) = kernel(c"fill_line")
                .and_then(|line| Ok((line, kernel(c"fill_rows")?)))
                .inspect_err(|_| drop(self.api.cuModuleUnload(module)))?;
            Ok(*kernels.insert(Kernels { line, rows }))
        }
    }
}
