//! The built-in shaders, and the arguments that they take. `shaders/cells.glsl` explains the grid.

use std::io::Cursor;
use std::sync::{Arc, OnceLock};

use ur_api::backend::{Extent, Region};
use ur_api::{Result, error};

use crate::gpu::Gpu;
use crate::physical::Physical;
use crate::pipeline::{MOST_ARGUMENTS, Pipeline, argument_room};

const CELL: usize = 16;
const GROUP: usize = 128;
const MOST_GROUPS: usize = 65_535;
/// The invocations that occupy a large GPU. Past that, each takes several cells to repay its setting up.
const FULL_GPU: usize = 1 << 18;
/// The bytes of the fill's arguments that come before its pattern.
const FILL_HEADER: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shader {
    Fill,
    Copy,
}

pub fn longest_pattern(physical: &Physical) -> usize {
    argument_room(physical) - FILL_HEADER
}

/// The pipelines of a device, each built on first use.
pub struct Shaders {
    pipelines: [OnceLock<Pipeline>; 2],
    gpu: Arc<Gpu>,
}

impl Shaders {
    pub fn new(gpu: &Arc<Gpu>) -> Self {
        Self {
            pipelines: Default::default(),
            gpu: gpu.clone(),
        }
    }

    pub fn get(&self, shader: Shader) -> Result<&Pipeline> {
        let slot = &self.pipelines[shader as usize];
        if let Some(pipeline) = slot.get() {
            return Ok(pipeline);
        }
        let (name, code): (_, &[u8]) = match shader {
            Shader::Fill => (c"fill", include_bytes!("../shaders/fill.spv")),
            Shader::Copy => (c"copy", include_bytes!("../shaders/copy.spv")),
        };
        let code = ash::util::read_spv(&mut Cursor::new(code))
            .map_err(|why| error!(INVALID_BINARY, "the {shader:?} shader is damaged: {why}"))?;
        let pattern_words = (longest_pattern(&self.gpu.physical) / 4) as u32;
        // SAFETY: the code is our own, and needs only the features that are required.
        let pipeline = unsafe { Pipeline::new(&self.gpu, &code, name, &[(0, pattern_words)]) }?;
        Ok(slot.get_or_init(|| pipeline))
    }
}

/// One run of a built-in shader.
pub struct Dispatch {
    pub shader: Shader,
    pub groups: u32,
    arguments: [u8; MOST_ARGUMENTS],
    size: usize,
}

impl Dispatch {
    pub fn fill(to: &Region, pattern: &[u8]) -> Self {
        // This many cells hold a whole number of patterns.
        let period = pattern.len() >> pattern.len().trailing_zeros().min(CELL.ilog2());
        let mut dispatch = Self::over(Shader::Fill, &[to], period);
        dispatch.push(&(pattern.len() as u32).to_ne_bytes());
        dispatch.push(pattern);
        dispatch
    }

    pub fn copy(to: &Region, from: &Region) -> Self {
        Self::over(Shader::Copy, &[to, from], 1)
    }

    pub fn arguments(&self) -> &[u8] {
        &self.arguments[..self.size.next_multiple_of(4)]
    }

    /// Lays a grid over the operands, the destination first, in steps of whole `period`s of cells.
    fn over(shader: Shader, operands: &[&Region], period: usize) -> Self {
        let Extent {
            width,
            height,
            depth,
        } = joined_extent(operands);
        let to = operands[0];
        let rows = height * depth;
        let steady = rows == 1 || (to.pitch.row | to.pitch.slice) % CELL == 0;
        let lead = if steady {
            to.start.address % CELL
        } else {
            CELL - 1
        };
        let cells = (lead + width).div_ceil(CELL);

        let cells_each = match shader {
            Shader::Fill => 16,
            Shader::Copy => 4,
        };
        let invocations = (cells * rows / cells_each).clamp(FULL_GPU, MOST_GROUPS * GROUP);
        let step = period * 32;
        let across = cells.min(invocations / step * step);
        let down = rows.min(invocations / across);

        let mut dispatch = Self {
            shader,
            groups: (across * down).div_ceil(GROUP) as u32,
            arguments: [0; MOST_ARGUMENTS],
            size: 0,
        };
        for operand in operands {
            dispatch.push(&(operand.start.address as u64).to_ne_bytes());
            // A pitch may be cut short only where there is no second row or slice to use it.
            dispatch.push_words([operand.pitch.row, operand.pitch.slice]);
        }
        dispatch.push_words([width, height, rows, across, down]);
        dispatch
    }

    fn push_words<const N: usize>(&mut self, words: [usize; N]) {
        self.push(words.map(|word| (word as u32).to_ne_bytes()).as_flattened());
    }

    fn push(&mut self, bytes: &[u8]) {
        self.arguments[self.size..][..bytes.len()].copy_from_slice(bytes);
        self.size += bytes.len();
    }
}

/// The operands' extent, with rows joined where none has a gap between them.
fn joined_extent(operands: &[&Region]) -> Extent {
    let extent = operands[0].extent;
    if operands.iter().all(|region| region.is_contiguous()) {
        Extent::line(extent.bytes())
    } else if operands
        .iter()
        .all(|region| region.pitch.row == extent.width)
    {
        Extent {
            width: extent.width * extent.height,
            height: 1,
            ..extent
        }
    } else {
        extent
    }
}
