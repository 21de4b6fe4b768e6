//! Prints the records that shaders leave in the log, with C's own `printf`.

use std::ffi::{CString, c_int};

use ferrule_jit::vulkan::log::{Message, Piece, Value};

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
    fn flockfile(file: *mut libc::FILE);
    fn funlockfile(file: *mut libc::FILE);
}

/// Takes a message's values from the front of `words`. Gives `None` if they run out.
pub fn print_record(message: &Message, words: &mut &[[u8; 8]]) -> Option<()> {
    // SAFETY: C's standard streams are open, and the lock keeps other threads out of the message.
    unsafe {
        let file = if message.is_assertion { stderr } else { stdout };
        flockfile(file);
        let printed = (message.pieces.iter()).try_for_each(|piece| print_piece(file, piece, words));
        // A failed assertion aborts the process, which would lose what C has buffered.
        libc::fflush(file);
        funlockfile(file);
        printed
    }
}

/// # Safety
/// The file is open.
unsafe fn print_piece(file: *mut libc::FILE, piece: &Piece, words: &mut &[[u8; 8]]) -> Option<()> {
    let format = CString::new(&*piece.format).ok()?;
    let mut values: Vec<u64> = (words.split_off(..piece.values.len())?.iter())
        .map(|word| u64::from_le_bytes(*word))
        .collect();
    let last = values.pop().unwrap_or(0);
    macro_rules! print {
        ($value:expr) => {{
            let value = $value;
            // SAFETY: the translator wrote the format for just these arguments.
            unsafe {
                match values[..] {
                    [] => libc::fprintf(file, format.as_ptr(), value),
                    [size] => libc::fprintf(file, format.as_ptr(), size as c_int, value),
                    [width, precision, ..] => libc::fprintf(
                        file,
                        format.as_ptr(),
                        width as c_int,
                        precision as c_int,
                        value,
                    ),
                }
            }
        }};
    }
    match piece.values.last() {
        Some(Value::Int) | None => print!(last as c_int),
        Some(Value::Long) => print!(last),
        Some(Value::Float) => print!(f64::from(f32::from_bits(last as u32))),
        Some(Value::Double) => print!(f64::from_bits(last)),
        Some(Value::Text) => {
            let bytes = words.split_off(..last.div_ceil(8) as usize)?.as_flattened();
            let text = CString::new(&bytes[..last as usize]).ok()?;
            print!(text.as_ptr())
        }
    };
    Some(())
}
