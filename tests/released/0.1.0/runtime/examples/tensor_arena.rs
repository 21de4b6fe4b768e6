//! Tensors that are only an address and a shape, as in a library built on pointer arithmetic.

use ferrule::{Access, Arena, Buffer, Device, Queue, Result};

struct Tensor {
    address: usize,
    columns: usize,
}

impl Tensor {
    fn new(arena: &Arena, rows: usize, columns: usize) -> Result<Self> {
        let address = arena.malloc(rows * columns * size_of::<f32>())?;
        Ok(Self { address, columns })
    }

    fn row(&self, arena: &Arena, row: usize) -> Result<Buffer<'static, f32>> {
        let address = self.address + row * self.columns * size_of::<f32>();
        let pointer = arena.pointer(address, self.columns, Access::ReadWrite)?;
        Ok(pointer.buffer().clone())
    }
}

fn main() -> Result<()> {
    for device in Device::all()? {
        let (queue, arena) = (Queue::on(device)?, Arena::default());
        let (ramp, flipped) = (Tensor::new(&arena, 8, 100)?, Tensor::new(&arena, 8, 100)?);
        for row in 0..8 {
            queue.fill(&ramp.row(&arena, row)?, row as f32)?;
            queue.copy(&flipped.row(&arena, 7 - row)?, &ramp.row(&arena, row)?)?;
        }
        // The copies keep its buffer, and its addresses are free at once.
        arena.free(ramp.address)?;
        assert_eq!(Tensor::new(&arena, 2, 2)?.address, ramp.address);
        assert_eq!(flipped.row(&arena, 1)?.to_vec()?, [6.0; 100]);
        println!("{} tensors are live on {device:?}", arena.count());
        arena.free_all();
    }
    Ok(())
}
