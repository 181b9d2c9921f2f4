//! What every datagram begins with, and the addresses that datagrams go to.

use std::io;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::objects::AddressHandle;
use super::ports::{Address, Port};
use super::sys::DatagramTarget;

/// The device puts a route header, or nothing, into this much of a receive buffer.
pub const ROUTE_HEADER_BYTES: usize = 40;
pub const MOST_LABEL_BYTES: usize = 64;

/// A datagram queue pair, somewhere on the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Postbox {
    pub address: Address,
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// To an echo. It may name the candidate path that it tries.
    Ping(Option<u8>),
    Pong(Option<u8>),
    /// How many parts have come in order, and whether a later one has come since.
    Receipt {
        received: u32,
        has_gap: bool,
    },
    Part {
        number: u32,
        received: u32,
        is_last: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub from: u32,
    /// On another fabric than was meant, another process of the job may have the same address.
    to: u32,
    pub reply_to: Postbox,
    pub purpose: Purpose,
}

/// Who this process is in its job.
#[derive(Clone, Copy)]
pub struct Seal {
    pub key: u64,
    pub index: u32,
    pub job_size: u32,
}

impl Seal {
    /// Devices drop datagrams with another. Keys with the top bit set are privileged.
    pub fn queue_key(self) -> u32 {
        self.key as u32 >> 1
    }

    pub fn write(
        self,
        room: &mut [u8; MOST_LABEL_BYTES],
        to: u32,
        reply_to: Postbox,
        purpose: Purpose,
    ) -> &[u8] {
        let label = (self.key.to_le_bytes(), Label { from: self.index, to, reply_to, purpose });
        postcard::to_slice(&label, room).expect("the longest label fits")
    }

    /// The label and body of what lies in a receive buffer. Nothing else is read unless the key is right.
    pub fn read(self, buffer: &[u8]) -> Option<(Label, &[u8])> {
        let rest = buffer.get(ROUTE_HEADER_BYTES..)?.strip_prefix(&self.key.to_le_bytes())?;
        let (label, body) = postcard::take_from_bytes::<Label>(rest).ok()?;
        (label.to == self.index && label.from < self.job_size).then_some((label, body))
    }
}

/// One port's handles, one for each remote port. A failure is kept, as finding it out can take seconds.
#[derive(Default)]
pub struct Handles(FxHashMap<Address, io::Result<AddressHandle>>);

impl Handles {
    pub fn target(&mut self, port: &Port, seal: Seal, to: Postbox) -> Result<DatagramTarget, &io::Error> {
        let make = || AddressHandle::new(&port.device, port.way_to(&to.address));
        let ah = self.0.entry(to.address).or_insert_with(make).as_ref()?.raw.raw();
        Ok(DatagramTarget { ah, remote_qpn: to.number, remote_qkey: seal.queue_key() })
    }

    /// So that they are tried again.
    pub fn forget_failures(&mut self) {
        self.0.retain(|_, handle| handle.is_ok());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_label_is_read_only_with_the_key_and_by_its_addressee() {
        let last = weft_pmi::MAX_JOB_SIZE - 1;
        let seal = Seal { key: 7, index: last, job_size: last + 1 };
        let address = Address { gid: [9; 16], lid: u16::MAX, mtu_bytes: 4096, is_global: true };
        let purpose = Purpose::Part { number: u32::MAX, received: u32::MAX, is_last: true };
        let (room, reply_to) = (&mut [0; MOST_LABEL_BYTES], Postbox { address, number: (1 << 24) - 1 });
        let buffer = [&[0; ROUTE_HEADER_BYTES], seal.write(room, last, reply_to, purpose), b"body"].concat();
        assert_eq!(
            seal.read(&buffer),
            Some((Label { from: last, to: last, reply_to, purpose }, &b"body"[..]))
        );
        assert_eq!(
            [Seal { key: 8, ..seal }, Seal { index: 0, ..seal }].map(|seal| seal.read(&buffer)),
            [None; 2]
        );
    }
}
