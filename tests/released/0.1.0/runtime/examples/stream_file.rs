//! Streams a file mapping, from an odd offset, through each device a chunk at a time.

use std::io::Write;

use ferrule::{Buffer, Device, Queue};

const HEADER: usize = 13;
const CHUNK: usize = 1 << 20;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let content: Vec<u8> = (0..8 * CHUNK + 777).map(|i| (i % 251) as u8).collect();
    let mut file = tempfile::tempfile()?;
    file.write_all(&content)?;
    // SAFETY: the file has no name, so nothing else changes it.
    let mapping = unsafe { memmap2::Mmap::map(&file) }?;
    let body = &mapping[HEADER..];

    for device in Device::all()? {
        let queue = Queue::on(device)?;
        let on_device = Buffer::zeroed(CHUNK)?;
        let mut result = vec![0_u8; body.len()];
        ferrule::scope(|scope| {
            let (from, to) = (scope.read_only(body), scope.buffer(&mut result));
            for start in (0..body.len()).step_by(CHUNK) {
                let chunk = start..body.len().min(start + CHUNK);
                let window = on_device.slice(..chunk.len())?;
                queue.copy(&window, &from.slice(chunk.clone())?)?;
                queue.copy(&to.slice(chunk)?, &window)?;
            }
            Ok(())
        })?;
        assert!(result == content[HEADER..]);
        println!("{} bytes went through {device:?}", result.len());
    }
    Ok(())
}
