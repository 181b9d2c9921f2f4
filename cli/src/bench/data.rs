//! Buffers, and the bytes that they should hold.

use anyhow::{Context, Result, bail};
use memmap2::MmapMut;

/// Page-aligned memory, so that figures do not depend on where an allocator happens to put it.
pub fn allocate(bytes: usize) -> Result<MmapMut> {
    MmapMut::map_anon(bytes).with_context(|| format!("cannot allocate {bytes} bytes; choose smaller --sizes"))
}

/// The contents of one message or block. They differ with its sender and its index, and along its length.
#[derive(Clone, Copy)]
pub enum Contents {
    Bytes {
        sender: usize,
        index: usize,
    },
    /// The sum, over `ranks` ranks from `first`, of floats small enough to add up exactly in any order.
    Floats {
        first: usize,
        ranks: usize,
        index: usize,
    },
}

impl Contents {
    /// Calls `visit` with each offset below `bytes` that is a multiple of 4, and the word that belongs there.
    fn words(self, bytes: usize, mut visit: impl FnMut(usize, [u8; 4])) {
        let offsets = (0..bytes).step_by(4);
        match self {
            Self::Bytes { sender, index } => {
                let seed = mix(mix(sender as u32 + 1) ^ index as u32);
                offsets.for_each(|at| visit(at, mix(seed.wrapping_add(at as u32)).to_ne_bytes()));
            }
            Self::Floats { first, ranks, index } => {
                let seed = mix(index as u32 + 1);
                let shares: usize = (first..first + ranks).map(|rank| 1 + rank % 16).sum();
                for at in offsets {
                    let common = mix(seed.wrapping_add(at as u32)) as usize % 64;
                    visit(at, ((ranks * common + shares) as f32).to_ne_bytes());
                }
            }
        }
    }

    fn write(self, buffer: &mut [u8], mask: u32) {
        self.words(buffer.len(), |at, word| {
            let word = (u32::from_ne_bytes(word) ^ mask).to_ne_bytes();
            match buffer[at..].first_chunk_mut() {
                Some(whole) => *whole = word,
                None => buffer[at..].iter_mut().zip(word).for_each(|(byte, value)| *byte = value),
            }
        });
    }

    pub fn fill(self, buffer: &mut [u8]) {
        self.write(buffer, 0);
    }

    /// Makes every byte wrong, so that one which is never written cannot pass.
    pub fn spoil(self, buffer: &mut [u8]) {
        self.write(buffer, !0);
    }

    pub fn check(self, buffer: &[u8]) -> Result<()> {
        let mut expected = vec![0; buffer.len()];
        self.fill(&mut expected);
        if buffer != expected
            && let Some(at) = buffer.iter().zip(&expected).position(|(found, expected)| found != expected)
        {
            bail!("byte {at} is {:#04x} but should be {:#04x}", buffer[at], expected[at]);
        }
        Ok(())
    }
}

fn mix(value: u32) -> u32 {
    let value = value.wrapping_mul(0x9e37_79b1);
    (value ^ (value >> 15)).wrapping_mul(0x85eb_ca6b).rotate_left(13)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_wrong_byte_is_found() {
        let contents = Contents::Bytes { sender: 1, index: 2 };
        let (mut right, mut spoilt) = ([0; 11], [0; 11]);
        contents.fill(&mut right);
        contents.spoil(&mut spoilt);
        contents.check(&right).unwrap();
        for at in 0..right.len() {
            let mut wrong = right;
            wrong[at] = spoilt[at];
            assert!(contents.check(&wrong).unwrap_err().to_string().starts_with(&format!("byte {at} ")));
        }
    }

    #[test]
    fn another_message_does_not_pass() {
        let mut buffer = [0; 8];
        Contents::Bytes { sender: 1, index: 2 }.fill(&mut buffer);
        assert!(Contents::Bytes { sender: 2, index: 2 }.check(&buffer).is_err());
        assert!(Contents::Bytes { sender: 1, index: 3 }.check(&buffer).is_err());
    }
}
