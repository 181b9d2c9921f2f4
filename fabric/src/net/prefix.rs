//! What comes before a frame in a datagram: the job's key, then the sender, the head's length and the kind.

use crate::{Frame, MAX_HEAD_WORDS, Word};

const WORD_BYTES: usize = size_of::<Word>();
const PREFIX_WORDS: usize = 2;

/// The most that a datagram holds beside its payload.
pub const MOST_OVERHEAD_BYTES: usize = (PREFIX_WORDS + MAX_HEAD_WORDS) * WORD_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Frame,
    /// Of a transfer whose sender could not pin it.
    Piece,
}

pub fn datagram_bytes(head: &[u64], payload_bytes: usize) -> usize {
    (PREFIX_WORDS + head.len()) * WORD_BYTES + payload_bytes
}

/// Writes all but the payload, and returns the room for that.
pub fn write<'a>(datagram: &'a mut [u8], key: u64, sender: u32, kind: Kind, head: &[u64]) -> &'a mut [u8] {
    let (words, payload) = datagram.split_at_mut(datagram_bytes(head, 0));
    let prefix = [key, (kind as u64) << 63 | (head.len() as u64) << 32 | u64::from(sender)];
    for (place, word) in words.as_chunks_mut().0.iter_mut().zip(prefix.iter().chain(head)) {
        *place = word.to_le_bytes();
    }
    payload
}

/// The sender, the kind and the frame. Nothing else is looked at unless the key is right.
pub fn read(datagram: &[u8], key: u64) -> Option<(u32, Kind, Frame<'_>)> {
    let (offered, rest) = datagram.split_first_chunk()?;
    (u64::from_le_bytes(*offered) == key).then_some(())?;
    let (second, rest) = rest.split_first_chunk()?;
    let second = u64::from_le_bytes(*second);
    let (head, payload) = rest.split_at_checked(usize::from((second >> 32) as u8) * WORD_BYTES)?;
    let kind = if second >> 63 == 0 { Kind::Frame } else { Kind::Piece };
    Some((second as u32, kind, Frame { head: head.as_chunks().0, payload }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_datagram_with_the_key_is_read() {
        let mut datagram = [0; 26];
        write(&mut datagram, 0xab, 7, Kind::Frame, &[0x0102]).copy_from_slice(b"hi");
        assert_eq!(&datagram, b"\xab\0\0\0\0\0\0\0\x07\0\0\0\x01\0\0\0\x02\x01\0\0\0\0\0\0hi");
        let (sender, kind, frame) = read(&datagram, 0xab).unwrap();
        assert_eq!((sender, frame.head, frame.payload), (7, &[0x0102u64.to_le_bytes()][..], &b"hi"[..]));
        assert_eq!(kind, Kind::Frame);
        assert!(read(&datagram, 0xac).is_none());
        assert!((0..24).all(|bytes| read(&datagram[..bytes], 0xab).is_none()));
    }
}
