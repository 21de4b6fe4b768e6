//! A program that has the crate `ferrule` as a git dependency.

fn main() -> Result<(), ferrule::Error> {
    let queue = ferrule::Queue::on(ferrule::Device::all()?[0])?;
    let mut numbers = [1_u32, 2, 3, 4];
    ferrule::scope(|scope| {
        queue.fill(&scope.buffer(&mut numbers).slice(1..3)?, 7)?;
        Ok(())
    })?;
    println!("{numbers:?}");
    Ok(())
}
