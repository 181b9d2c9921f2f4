//! Moving a frame's payload between a user's buffer and the transport's memory.

use std::slice;

use weft_datatype::Buffer;
use weft_os::copy::{LEAST_BYTES, Stores, copy};

/// Scattered data is gathered this much at a time before it is streamed.
const BOUNCE_BYTES: usize = 4096;

/// Fills `out` with the bytes of `buffer` from `offset` on.
#[inline(always)]
pub fn load(buffer: &Buffer, offset: usize, out: &mut [u8], stores: Stores) {
    if out.len() < LEAST_BYTES { buffer.pack(offset, out) } else { load_long(buffer, offset, out, stores) }
}

#[inline(never)]
fn load_long(buffer: &Buffer, offset: usize, out: &mut [u8], stores: Stores) {
    assert!(offset + out.len() <= buffer.len());
    match (buffer.as_contiguous(), stores) {
        // SAFETY: the range lies within the buffer, which its maker vouches for.
        (Some(start), _) => copy(out, unsafe { slice::from_raw_parts(start.add(offset), out.len()) }, stores),
        (None, Stores::Cached) => buffer.pack(offset, out),
        (None, Stores::Streaming) => {
            let mut bounce = [0; BOUNCE_BYTES];
            for (nth, part) in out.chunks_mut(BOUNCE_BYTES).enumerate() {
                buffer.pack(offset + nth * BOUNCE_BYTES, &mut bounce[..part.len()]);
                copy(part, &bounce[..part.len()], stores);
            }
        }
    }
}

/// Stores what fits of `data` as the bytes of `buffer` from `offset` on.
#[inline(always)]
pub fn store(buffer: &Buffer, offset: usize, data: &[u8]) {
    let Some(room) = buffer.len().checked_sub(offset) else { return };
    let data = &data[..data.len().min(room)];
    match buffer.as_contiguous() {
        Some(start) if data.len() >= LEAST_BYTES => {
            // SAFETY: the range lies within the buffer, which its maker vouches for.
            copy(unsafe { slice::from_raw_parts_mut(start.add(offset), data.len()) }, data, Stores::Cached);
        }
        _ => buffer.unpack(offset, data),
    }
}
