//! One translated shader, and a pipeline for each shape in which it has been launched.

use std::fmt;
use std::sync::Arc;

use ferrule_jit::Grid;
use ferrule_jit::vulkan::{Constant, Input, Profile, Shader};
use ur_api::Result;
use ur_api::backend::{Kernel, KernelDescription, Launch};

use super::globals::Globals;
use super::pace::Pace;
use crate::description::compute_units;
use crate::gpu::Gpu;
use crate::memory::HostWindow;
use crate::pipeline::{Dispatch, Pipeline};
use crate::stream::Shared;
use crate::variants::{Shape, Variants};

/// Local memory is rounded up to this, so that launches of about one size share a pipeline.
const LOCAL_GRAIN: u32 = 1024;
/// Likewise, a lone group that the kernel cannot measure is rounded up to this.
const LONE_GROUP: usize = 256;
/// A launch whose stack would be larger goes in parts.
const MOST_STACK_BYTES: usize = 256 << 20;

pub struct PortableKernel {
    pub shader: Arc<Shader>,
    pub pace: Pace,
    /// As [`Shader::stack_bytes`], which is a search.
    pub stack_bytes: Option<usize>,
    description: KernelDescription,
    profile: Profile,
    window: Option<HostWindow>,
    pipelines: Variants,
    globals: Arc<Globals>,
    gpu: Arc<Gpu>,
}

/// What a launch has been given beside its arguments. Each is 0 if the shader does not take it.
#[derive(Clone, Copy, Default)]
pub struct Addresses {
    pub log: u64,
    pub tag: u64,
    pub spilled: u64,
    pub stack: u64,
}

impl PortableKernel {
    pub fn new(shared: &Shared, profile: Profile, shader: Shader, globals: Arc<Globals>) -> Self {
        let physical = &shared.gpu.physical;
        Self {
            pace: match physical.is_cpu() {
                true => Pace::UNLIMITED,
                false => Pace::new(shader.operations, compute_units(physical)),
            },
            description: KernelDescription {
                largest_group: profile.max_group_size as usize,
                local_memory: shader.local_bytes.unwrap_or(0) as usize,
                ..Default::default()
            },
            stack_bytes: shader.stack_bytes(),
            shader: Arc::new(shader),
            profile,
            window: shared.memory.host_window(),
            pipelines: Variants::default(),
            globals,
            gpu: shared.gpu.clone(),
        }
    }

    /// Whether a launch is one part of a larger range.
    pub fn is_part(launch: &Launch<'_>) -> bool {
        all_groups(launch) != launch.groups
    }

    pub fn pipeline(&self, launch: &Launch<'_>) -> Result<Arc<Pipeline>> {
        let shape = self.shape(launch);
        self.pipelines
            .get_or_build(shape, |shape| self.build(shape))
    }

    fn build(&self, shape: Shape) -> Result<Pipeline> {
        let [x, y, z] = shape.group.map(|size| size as u32);
        let constants = [
            (Constant::GroupSizeX, x),
            (Constant::GroupSizeY, y),
            (Constant::GroupSizeZ, z),
            (Constant::GroupItems, x * y * z),
            (Constant::LocalBytes, shape.local_bytes as u32),
        ];
        let constants = constants.map(|(id, value)| (id as u32, value));
        // SAFETY: the translator wrote the code for this device's profile, and the shape is within it.
        unsafe { Pipeline::translated(&self.gpu, &self.shader.words, &constants) }
    }

    fn shape(&self, launch: &Launch<'_>) -> Shape {
        let (mut group, largest) = (launch.group_size, self.description.largest_group);
        let groups = all_groups(launch);
        let may_grow = !self.shader.needs_whole_groups && self.stack_bytes.is_none();
        // Otherwise each length of a short array would need a pipeline of its own.
        for axis in (0..3).filter(|&axis| groups[axis] == 1 && may_grow) {
            let others = group.iter().product::<usize>() / group[axis];
            let least = if axis == 0 && others == 1 {
                LONE_GROUP
            } else {
                1
            };
            let rounded = group[axis].next_power_of_two().max(least);
            if rounded * others <= largest {
                group[axis] = rounded;
            }
        }
        self.shape_of(group, launch.local_memory)
    }

    fn shape_of(&self, group: [usize; 3], local_memory: usize) -> Shape {
        let needed = (self.shader.local_bytes).map_or(0, |own| own + local_memory as u32);
        Shape {
            group,
            local_bytes: needed
                .next_multiple_of(LOCAL_GRAIN)
                .clamp(8, self.profile.local_bytes) as usize,
        }
    }

    /// The bytes of the inputs that do not fit the push constants.
    pub fn spill_size(&self) -> usize {
        8 * self.shader.spilled.len()
    }

    pub fn spill(
        &self,
        launch: &Launch<'_>,
        addresses: Addresses,
    ) -> impl Iterator<Item = [u8; 8]> {
        (self.shader.spilled.iter()).map(move |&input| self.input(input, launch, addresses))
    }

    pub fn dispatch(
        &self,
        pipeline: Arc<Pipeline>,
        launch: &Launch<'_>,
        addresses: Addresses,
    ) -> Dispatch {
        let mut dispatch = Dispatch::new(pipeline, launch);
        let pushed = (self.shader.pushed.iter()).map(|&input| self.input(input, launch, addresses));
        let words = pushed.chain((self.spill_size() > 0).then(|| addresses.spilled.to_le_bytes()));
        for (word, place) in words.zip(dispatch.arguments.as_chunks_mut().0) {
            *place = word;
            dispatch.size += word.len();
        }
        dispatch
    }

    fn input(&self, input: Input, launch: &Launch<'_>, addresses: Addresses) -> [u8; 8] {
        u64::to_le_bytes(match input {
            Input::Argument { index, word } => {
                let argument = launch.arguments[usize::from(index)];
                let bytes = argument.chunks(8).nth(word.into()).unwrap_or_default();
                (bytes.iter()).rfold(0, |high, &byte| high << 8 | u64::from(byte))
            }
            Input::Globals => self.globals.address(),
            Input::Log => addresses.log,
            Input::Tag => addresses.tag,
            Input::WindowStart => self.window.map_or(0, |window| window.start),
            Input::WindowTable => self.window.map_or(0, |window| window.table),
            Input::Stack { .. } => addresses.stack,
            Input::PartGroups => (launch.groups[1] as u64) << 32 | launch.groups[0] as u64,
        })
    }
}

/// The groups of the whole range, from the grid that is the last argument.
fn all_groups(launch: &Launch<'_>) -> [usize; 3] {
    let grid = launch.arguments.last().and_then(|grid| grid.first_chunk());
    grid.map_or(launch.groups, |grid| {
        Grid::groups_in(grid).map(|count| count as usize)
    })
}

impl Kernel for PortableKernel {
    fn description(&self) -> &KernelDescription {
        &self.description
    }

    fn most_items_at_once(&self) -> usize {
        let with_stacks = (self.stack_bytes).map_or(usize::MAX, |bytes| MOST_STACK_BYTES / bytes);
        self.pace.most_items().min(with_stacks)
    }

    fn prepare(&self, group_size: [usize; 3], local_memory: usize) -> Result<()> {
        let shape = self.shape_of(group_size, local_memory);
        (self
            .pipelines
            .get_or_build(shape, |shape| self.build(shape)))
        .map(drop)
    }
}

impl fmt::Debug for PortableKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shader.symbol.fmt(f)
    }
}
