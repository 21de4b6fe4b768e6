//! One adapter paints tiles and another frames them. The runtime moves each from one to the other.

use ferrule::{Buffer, Device, Queue};

const SIDE: usize = 256;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let devices = Device::all()?;
    let first = *devices.first().ok_or("there is no device")?;
    let other = devices
        .iter()
        .find(|device| device.adapter() != first.adapter());
    let second = *other.ok_or("this needs devices of two adapters")?;
    let (painter, framer) = (Queue::on(first)?, Queue::on(second)?);

    let (tile, film) = (SIDE - 2, Buffer::<u32>::zeroed(4 * SIDE * SIDE)?);
    framer.fill(&film, u32::MAX)?;
    for frame in 0..4 {
        let picture = Buffer::zeroed(tile * tile)?;
        painter.fill(&picture, frame as u32 + 1)?;
        let inside = film.rect([1, 1, frame], [tile, tile, 1], [SIDE, SIDE * SIDE])?;
        framer.copy(&inside, &picture)?;
    }

    for (index, &pixel) in film.map()?.iter().enumerate() {
        let (x, y, frame) = (index % SIDE, index / SIDE % SIDE, index / (SIDE * SIDE));
        let is_inside = (1..=tile).contains(&x) && (1..=tile).contains(&y);
        assert_eq!(
            pixel,
            if is_inside {
                frame as u32 + 1
            } else {
                u32::MAX
            }
        );
    }
    println!("painted on {first:?}, framed on {second:?}");
    Ok(())
}
