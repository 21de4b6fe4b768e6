//! Products by the kernels of `kernels/product.cl`, for any device that compiles SPIR-V.

use std::sync::Arc;

use smallvec::SmallVec;
use ur_api::Result;
use ur_api::routines::{ElementType as Type, Layout, Product, ProductFlags};

use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::program::{BuiltInKernel, Kernel, Metadata, Program};
use crate::schedule::{Step, Submission};
use crate::work::{Argument, Launch, LaunchOptions, NdRange};

const GROUP: u64 = 256;
/// With fewer rows or columns than this, a tile would be mostly empty.
const FEWEST_TILED: u64 = 12;
/// A sum is split until there are about this many groups, which fill a large GPU.
const WANTED_GROUPS: u64 = 512;
/// The fewest terms that are worth a split of their own, for each work-item.
const FEWEST_TERMS: u64 = 64;

pub struct PortableProduct {
    device: Arc<Device>,
    /// The one that multiplies, and the one that adds up splits.
    pub kernels: [Arc<Kernel>; 2],
    product: Product,
    is_transposed: bool,
    division: Division,
}

/// How the work is divided, which `Problem` in the kernels' source explains.
struct Division {
    is_tiled: bool,
    /// For one split.
    groups: u64,
    splits: u64,
    depth: u64,
    lanes: u64,
    is_along_k: bool,
}

impl PortableProduct {
    pub fn new(
        built_in: &BuiltInKernel,
        context: &Arc<Context>,
        device: &Arc<Device>,
        product: Product,
    ) -> Result<Self> {
        // Neighbouring work-items take neighbouring columns, whose stores should be close.
        let Layout {
            row_stride,
            column_stride,
            ..
        } = product.c;
        let is_transposed = row_stride.unsigned_abs() < column_stride.unsigned_abs();
        let product = match is_transposed {
            true => product.transposed(),
            false => product,
        };
        let division = Division::of(&product);
        let [thin, tiled, finish] = kernels(built_in, context, device, &product)?;
        Ok(Self {
            device: device.clone(),
            kernels: [if division.is_tiled { tiled } else { thin }, finish],
            product,
            is_transposed,
            division,
        })
    }

    pub fn workspace(&self) -> usize {
        match self.division.splits {
            1 => 0,
            splits => (splits * outputs(&self.product)) as usize * sum_size(&self.product),
        }
    }

    /// # Safety
    /// The addresses are those of the product's arrays, and of enough workspace.
    pub unsafe fn run(
        &self,
        arrays: &[usize],
        workspace: usize,
        submission: &mut Submission<'_>,
    ) -> Step {
        let (a, b) = match self.is_transposed {
            true => (arrays[1], arrays[0]),
            false => (arrays[0], arrays[1]),
        };
        let values = [
            self.problem(),
            scalar(self.product.output_type, self.product.alpha),
            scalar(self.product.output_type, self.product.beta),
        ];
        let values = values.map(|bytes| Argument::Value(bytes.into()));
        let addresses = [a, b, arrays[2], workspace];
        let addresses = addresses.map(|address| Argument::Value(address.to_ne_bytes()[..].into()));
        let arguments: SmallVec<[_; 8]> = values.into_iter().chain(addresses).collect();

        let Division { groups, splits, .. } = self.division;
        let groups = [groups * splits, outputs(&self.product).div_ceil(GROUP)];
        let launch = |(kernel, groups): (&Arc<Kernel>, u64)| {
            let range = NdRange {
                dimensions: 1,
                offset: [0; 3],
                global: [(groups * GROUP) as usize, 1, 1],
                group: None,
            };
            // With two launches, their parts must be known before either runs.
            let options = LaunchOptions {
                is_plain: splits > 1,
                ..LaunchOptions::default()
            };
            Launch::new(kernel.clone(), &self.device, range, &arguments, options)
        };
        let needed = self.kernels.iter().zip(groups).take(splits.min(2) as usize);
        let launches = needed.map(launch).collect::<Result<SmallVec<[_; 2]>>>()?;
        // Once one is on the stream, no other may stop for want of a thread that can block.
        if launches.iter().any(|launch| launch.has_parts()) {
            submission.may_wait_for_device()?;
        }
        // SAFETY: the kernels touch only the arrays and the workspace, which our caller vouches for.
        (launches.iter())
            .try_for_each(|launch| unsafe { launch.run(self.device.physical, submission) })
    }

    fn problem(&self) -> Vec<u8> {
        let (product, division) = (&self.product, &self.division);
        let counts = [
            product.batch,
            product.m,
            product.n,
            product.k,
            division.splits,
            division.depth,
            division.lanes.ilog2().into(),
            division.is_along_k.into(),
            product.flags.contains(ProductFlags::CONJUGATE_A).into(),
            product.flags.contains(ProductFlags::CONJUGATE_B).into(),
        ];
        let strides = [product.a, product.b, product.c]
            .map(|layout| [layout.batch_stride, layout.row_stride, layout.column_stride]);
        let strides = strides.as_flattened().iter().map(|stride| *stride as u64);
        let words = counts.into_iter().chain(strides);
        words.flat_map(u64::to_ne_bytes).collect()
    }
}

impl Division {
    fn of(product: &Product) -> Self {
        let Product { m, n, k, a, b, .. } = *product;
        let is_tiled = m.min(n) >= FEWEST_TILED;
        // The larger input decides which way neighbouring work-items should read.
        let (lines, larger) = if m >= n { (m, a) } else { (n, b.transposed()) };
        let is_along_k =
            lines == 1 || larger.column_stride.unsigned_abs() <= larger.row_stride.unsigned_abs();
        let (groups, lanes) = if is_tiled {
            let tile = if sum_size(product) == 16 { 64 } else { 128 };
            (product.batch * m.div_ceil(tile) * n.div_ceil(tile), 1)
        } else {
            let side_by_side = match is_along_k {
                true => 1,
                false => outputs(product).next_power_of_two().min(32),
            };
            // A short sum still takes enough lanes for neighbours to read together.
            let lanes = (k / 32)
                .max((k / 4).min(32))
                .next_power_of_two()
                .min(GROUP / side_by_side);
            (outputs(product).div_ceil(GROUP / lanes), lanes)
        };
        let splits = (WANTED_GROUPS / groups).min(k / (FEWEST_TERMS * lanes));
        let depth = k.div_ceil(splits.max(1)).next_multiple_of(FEWEST_TERMS);
        Self {
            is_tiled,
            groups,
            splits: k.div_ceil(depth.max(1)).max(1),
            depth,
            lanes,
            is_along_k,
        }
    }
}

fn outputs(product: &Product) -> u64 {
    product.batch * product.m * product.n
}

/// Halves are added up as floats.
fn sum_size(product: &Product) -> usize {
    product.output_type.size().max(4)
}

/// A factor, in the type that is added up.
fn scalar(output: Type, parts: [f64; 2]) -> Vec<u8> {
    let parts = parts[..1 + usize::from(output.is_complex())].iter();
    match output.real() {
        Type::INT32 => parts.flat_map(|it| (*it as i32).to_ne_bytes()).collect(),
        Type::FLOAT64 => parts.flat_map(|it| it.to_ne_bytes()).collect(),
        _ => parts.flat_map(|it| (*it as f32).to_ne_bytes()).collect(),
    }
}

/// Each pair of types has a module of its own, so that only those in use are compiled.
fn kernels(
    built_in: &BuiltInKernel,
    context: &Arc<Context>,
    device: &Arc<Device>,
    product: &Product,
) -> Result<[Arc<Kernel>; 3]> {
    macro_rules! module {
        ($name:literal) => {
            (
                $name,
                &include_bytes!(concat!("../../../kernels/product-", $name, ".spv"))[..],
            )
        };
    }
    let (name, module) = match (product.input_type, product.output_type) {
        (_, Type::INT32) => module!("int8-int32"),
        (Type::INT8, _) => module!("int8-float32"),
        (Type::FLOAT16, _) => module!("float16"),
        (Type::FLOAT32, _) => module!("float32"),
        (Type::FLOAT64, _) => module!("float64"),
        (Type::COMPLEX64, _) => module!("complex64"),
        _ => module!("complex128"),
    };
    let mut modules = built_in.modules.lock();
    if let Some(kernels) = modules.get(name) {
        return Ok(kernels.clone());
    }
    let program = Program::from_il(context.clone(), module, Metadata::default())?;
    program.build(std::slice::from_ref(device), "")?;
    let [thin, tiled, finish] = [c"thin", c"tiled", c"finish"].map(|it| Kernel::new(&program, it));
    let kernels = [thin?, tiled?, finish?];
    modules.insert(name, kernels.clone());
    Ok(kernels)
}
