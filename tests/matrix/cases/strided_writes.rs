//! Scattered changes to a host-pointer buffer cost about as much as changing all of it.

use hip_stand_in::{ROCM_VARIABLE, StandIn};
use ur_api::ext::{
    DEVICE_INFO_BYTES_STAGED as BYTES_STAGED, DEVICE_INFO_BYTES_WRITTEN_BACK as BYTES_WRITTEN_BACK,
};

use crate::client::command::write_rect;
use crate::client::*;

tests![Heavy: every_other_byte, two_columns, columns_of_two_pitches];
tests![EveryPolicy: pages_between_scattered_changes_are_never_written];

const SIZE: usize = 4_000_000;
/// A few copies, each staged in a few chunks. One for each row would be 10,000.
const MOST_COMMANDS: u64 = 200;

struct Column {
    rows: Rect,
    width: usize,
}

impl Column {
    fn new(offset: usize, width: usize, pitch: usize) -> Self {
        let rows = Rect::rows(offset, pitch);
        Self { rows, width }
    }

    /// Writes noise to `height` rows of it, in the buffer and in its model.
    fn write(&self, f: &Fixture, buffer: &Buffer, height: usize, model: &mut [u8]) {
        let (extent, bytes) = ([self.width, height, 1], noise(self.width * height));
        let from = Ptr::of(&bytes);
        (f.queue).run(write_rect(**buffer, self.rows, from, Rect::PACKED, extent));
        self.rows.scatter(extent, model, &bytes);
    }
}

/// The commands that the driver has been given, where it counts them.
fn driver_commands() -> u64 {
    std::env::var_os(ROCM_VARIABLE).map_or(0, |_| StandIn::load().census().commands)
}

/// Writes the columns, and then releases the buffer: at once, and after the device has read it all.
fn assert_cheap(f: &Fixture, columns: &[Column]) {
    for is_read in [false, true] {
        case!("read first: {is_read}");
        let mut expected = noise(SIZE);
        let host = HostMemory::new(1, &expected);
        let (buffer, before) = (f.buffer_over(&host), resident_bytes());
        for column in columns {
            column.write(f, &buffer, SIZE / column.rows.row, &mut expected);
        }
        let growth = resident_bytes().saturating_sub(before);
        assert!(growth < 16 * SIZE, "it grew by {} MiB", growth / MIB);

        let commands_before = driver_commands();
        let [staged, bytes_home] = f.rise([BYTES_STAGED, BYTES_WRITTEN_BACK], || {
            if is_read {
                assert_bytes(&f.queue.read(&buffer), &expected);
            }
            drop(buffer);
        });
        let commands = driver_commands() - commands_before;
        assert!(commands <= MOST_COMMANDS, "{commands} commands");
        assert!(staged <= 4 * SIZE, "{staged} bytes were staged");
        let bytes_of = |column: &Column| SIZE / column.rows.row * column.width;
        assert!(bytes_home <= columns.iter().map(bytes_of).sum());
        assert_bytes(host.bytes(), &expected);
    }
}

fn every_other_byte(f: &Fixture) {
    assert_cheap(f, &[Column::new(0, 1, 2)]);
}

fn two_columns(f: &Fixture) {
    assert_cheap(f, &[Column::new(0, 4, 400), Column::new(100, 4, 400)]);
}

fn columns_of_two_pitches(f: &Fixture) {
    assert_cheap(f, &[Column::new(0, 4, 397), Column::new(100, 4, 401)]);
}

fn pages_between_scattered_changes_are_never_written(f: &Fixture) {
    const HEIGHT: usize = 16;
    let mut expected = noise(2 * PAGE * HEIGHT);
    let host = HostMemory::new(0, &expected);
    let buffer = f.buffer_over(&host);
    for offset in [0, 100] {
        Column::new(offset, 4, 2 * PAGE).write(f, &buffer, HEIGHT, &mut expected);
    }
    for gap in (0..HEIGHT).map(|row| host.start() + (2 * row + 1) * PAGE) {
        // SAFETY: the page is this test's own, and nothing may write it.
        assert_eq!(
            unsafe { libc::mprotect(gap.raw(), PAGE, libc::PROT_READ) },
            0
        );
    }
    drop(buffer);
    assert_bytes(host.bytes(), &expected);
}
