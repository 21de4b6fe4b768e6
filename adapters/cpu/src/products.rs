//! Matrix products by the crate `matrixmultiply`, whose tiles are spread over the team.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use core_mem::host::Team;
use ur_api::backend::{Call, Libraries, Plan, Routine};
use ur_api::routines::{ElementType, Family, Layout, Product};
use ur_api::{Result, bail, ensure};

/// With fewer rows or columns than this, the library would mostly multiply its own padding.
const FEWEST_LINES: u64 = 4;
/// The library's own blocks divide this, so an element is rounded alike however the tiles are cut.
const TILE_UNIT: u64 = 16;
/// Fewer multiplications than this do not repay waking a helper.
const BRIEF: u64 = 1 << 21;
/// More would even out the threads' shares better, but each tile packs its inputs anew.
const TILES_PER_THREAD: u64 = 2;

pub struct HostLibraries;

impl Libraries for HostLibraries {
    fn identify(&self, family: Family) -> Result<String> {
        ensure!(
            family == Family::Product,
            UNSUPPORTED_FEATURE,
            "this adapter has no library of transforms or factorisations; \
             on an NVIDIA GPU, the cuda adapter has"
        );
        Ok("matrixmultiply 0.3".into())
    }

    fn start(&self, _: Family) -> Result<()> {
        Ok(())
    }

    fn plan(&self, routine: &Routine) -> Result<Option<Arc<dyn Plan>>> {
        Ok(match routine {
            Routine::Product(product) => Gemm::of(*product).map(|gemm| Arc::new(gemm) as _),
            _ => None,
        })
    }
}

/// A product of floats or of doubles.
#[derive(Debug)]
struct Gemm(Product);

impl Plan for Gemm {}

/// # Safety
/// As for `Stream::submit`.
pub unsafe fn run(team: &Team, call: &Call<'_>) -> Result<()> {
    let (Some(gemm), &[a, b, c]) = ((call.plan as &dyn Any).downcast_ref::<Gemm>(), call.arrays)
    else {
        bail!(INVALID_VALUE, "the routine is another device's")
    };
    let (threads, next) = (gemm.threads(team.size() as u64), AtomicU64::new(0));
    let tile = gemm.tile(threads);
    team.run(threads as usize, &|_| {
        while let Some(corner) = gemm.corner(tile, next.fetch_add(1, Relaxed)) {
            // SAFETY: our caller keeps the arrays valid, and `next` gives each tile to one thread.
            unsafe { gemm.multiply([a, b, c], corner, tile) };
        }
    });
    Ok(())
}

impl Gemm {
    /// The library cannot conjugate, so complex products are left to the portable kernels too.
    fn of(product: Product) -> Option<Self> {
        let Product { m, n, k, .. } = product;
        let is_real = matches!(
            product.input_type,
            ElementType::FLOAT32 | ElementType::FLOAT64
        );
        (is_real && m.min(n) >= FEWEST_LINES && k != 0).then_some(Self(product))
    }

    fn threads(&self, most: u64) -> u64 {
        let Product { batch, m, n, k, .. } = self.0;
        ((batch * m * n).saturating_mul(k) / BRIEF).clamp(1, most)
    }

    /// The rows and columns of a tile. It is kept near a square, which has the least to pack.
    fn tile(&self, threads: u64) -> [u64; 2] {
        let Product { batch, m, n, .. } = self.0;
        let mut tile = [m, n];
        while threads > 1
            && batch * m.div_ceil(tile[0]) * n.div_ceil(tile[1]) < threads * TILES_PER_THREAD
            && let longer = &mut tile[usize::from(tile[1] > tile[0])]
            && *longer > TILE_UNIT
        {
            *longer = longer.div_ceil(2).next_multiple_of(TILE_UNIT);
        }
        tile
    }

    /// The matrix, row and column at which a tile starts, if there are so many tiles.
    fn corner(&self, [rows, columns]: [u64; 2], index: u64) -> Option<[u64; 3]> {
        let (down, across) = (self.0.m.div_ceil(rows), self.0.n.div_ceil(columns));
        let matrix = index / across / down;
        let corner = [
            matrix,
            index / across % down * rows,
            index % across * columns,
        ];
        (matrix < self.0.batch).then_some(corner)
    }

    /// # Safety
    /// The addresses are those of the product's arrays, and nothing else uses this tile of `c`.
    unsafe fn multiply(&self, [a, b, c]: [usize; 3], corner: [u64; 3], tile: [u64; 2]) {
        let (product, [matrix, row, column]) = (&self.0, corner);
        let at = |start: usize, layout: Layout, row: u64, column: u64| {
            let elements = matrix as i64 * layout.batch_stride
                + row as i64 * layout.row_stride
                + column as i64 * layout.column_stride;
            start.wrapping_add_signed(elements as isize * product.input_type.size() as isize)
        };
        macro_rules! call {
            ($gemm:path, $ty:ty) => {
                $gemm(
                    tile[0].min(product.m - row) as usize,
                    product.k as usize,
                    tile[1].min(product.n - column) as usize,
                    product.alpha[0] as $ty,
                    at(a, product.a, row, 0) as *const $ty,
                    product.a.row_stride as isize,
                    product.a.column_stride as isize,
                    at(b, product.b, 0, column) as *const $ty,
                    product.b.row_stride as isize,
                    product.b.column_stride as isize,
                    product.beta[0] as $ty,
                    at(c, product.c, row, column) as *mut $ty,
                    product.c.row_stride as isize,
                    product.c.column_stride as isize,
                )
            };
        }
        // SAFETY: the tile lies within the arrays, which were checked to be aligned and inside their
        // memory, with `c` holding no element twice and lying apart from the others.
        unsafe {
            match product.input_type {
                ElementType::FLOAT32 => call!(matrixmultiply::sgemm, f32),
                _ => call!(matrixmultiply::dgemm, f64),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use fastrand::Rng;
    use ur_api::routines::ProductFlags;

    use super::*;

    fn dense(rows: u64, columns: u64) -> Layout {
        Layout {
            offset: 0,
            batch_stride: (rows * columns) as i64,
            row_stride: columns as i64,
            column_stride: 1,
        }
    }

    #[test]
    fn the_result_does_not_depend_on_the_number_of_threads() {
        let mut rng = Rng::with_seed(1);
        for [batch, m, n, k] in [[1, 203, 171, 300], [3, 90, 77, 520], [1, 5, 1500, 900]] {
            let gemm = Gemm(Product {
                input_type: ElementType::FLOAT32,
                output_type: ElementType::FLOAT32,
                flags: ProductFlags::empty(),
                batch,
                m,
                n,
                k,
                a: dense(m, k),
                b: dense(k, n),
                c: dense(m, n),
                alpha: [0.7, 0.0],
                beta: [0.3, 0.0],
            });
            let [a, b, c] = [m * k, k * n, m * n]
                .map(|size| Vec::from_iter((0..batch * size).map(|_| rng.f32() - 0.5)));
            let on = |threads| {
                let mut c = c.clone();
                let call = Call {
                    plan: &gemm,
                    arrays: &[a.as_ptr(), b.as_ptr(), c.as_mut_ptr()].map(|it| it as usize),
                    workspace: 0,
                };
                // SAFETY: the three vectors are the product's arrays, and outlive the call.
                unsafe { run(&Team::new(threads, Duration::ZERO, Vec::new()), &call) }.unwrap();
                c
            };
            let alone = on(1);
            assert!(alone != c);
            for threads in [2, 7] {
                assert_ne!(gemm.tile(gemm.threads(threads as u64)), [m, n]);
                assert!(on(threads) == alone, "{gemm:?} on {threads} threads");
            }
        }
    }
}
