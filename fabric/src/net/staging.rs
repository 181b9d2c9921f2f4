//! Registered buffers for datagrams that are too long to inject. They are made as needed.

use super::device::{Device, Registration};
use crate::FabricError;

const BUFFERS_PER_BLOCK: usize = 4;
const MOST_BLOCKS: usize = 128;

#[derive(Clone, Copy)]
pub struct StagingBuffer {
    pub start: *mut u8,
    pub registration: Registration,
}

// SAFETY: it points into a block that `Staging` owns, and has one user at a time.
unsafe impl Send for StagingBuffer {}

#[derive(Default)]
pub struct Staging {
    blocks: Vec<Vec<u8>>,
    spare: Vec<StagingBuffer>,
}

impl Staging {
    /// A buffer of the device's longest datagram, unless too many are in use.
    pub fn take(&mut self, device: &mut dyn Device) -> Result<Option<StagingBuffer>, FabricError> {
        if self.spare.is_empty() && self.blocks.len() < MOST_BLOCKS {
            let bytes = device.abilities().datagram_bytes;
            let mut block = vec![0; bytes * BUFFERS_PER_BLOCK];
            let start = block.as_mut_ptr();
            let registration = match device.register(start, block.len()) {
                Ok(registration) => registration,
                // At the limit on locked memory, the buffers that exist will have to do.
                Err(_) if !self.blocks.is_empty() => return Ok(None),
                Err(error) => return Err(error),
            };
            let buffer = |nth| StagingBuffer { start: start.wrapping_add(nth * bytes), registration };
            self.spare.extend((0..BUFFERS_PER_BLOCK).map(buffer));
            self.blocks.push(block);
        }
        Ok(self.spare.pop())
    }

    pub fn give_back(&mut self, buffer: StagingBuffer) {
        self.spare.push(buffer);
    }
}
