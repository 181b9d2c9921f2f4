//! Which pairs of ports join two processes.

use std::cmp::Reverse;

use super::ports::{Description, Network};

/// Large transfers are striped over no more pairs than this.
pub const MOST_STRIPES: usize = 2;

/// A port of ours and one of theirs, by their places in the two lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Path {
    pub ours: u8,
    pub theirs: u8,
    gigabits: u16,
    near_ends: u8,
}

/// The pairs that may reach each other, the best first. Names play no part, as hosts differ in them.
pub fn candidates(ours: &[&Description], theirs: &[Description]) -> Vec<Path> {
    let mut ranked = Vec::new();
    for (our_place, our) in (0..).zip(ours) {
        for (their_place, their) in (0..).zip(theirs).filter(|(_, their)| their.network == our.network) {
            let alike_bits = (u128::from_be_bytes(our.address.gid) ^ u128::from_be_bytes(their.address.gid))
                .leading_zeros();
            // The rest of an address tells hosts apart, not subnets.
            let subnet_bits = if our.network == Network::RoceV2Ipv4 { 120 } else { 64 };
            if our.network == Network::InfiniBand && alike_bits < subnet_bits {
                continue;
            }
            let (gigabits, near_ends) =
                (our.gigabits.min(their.gigabits), u8::from(our.is_near) + u8::from(their.is_near));
            let merit =
                (gigabits, near_ends, our.network, alike_bits.min(subnet_bits), our_place == their_place);
            ranked.push((merit, Path { ours: our_place, theirs: their_place, gigabits, near_ends }));
        }
    }
    ranked.sort_by_key(|&(merit, _)| Reverse(merit));
    ranked.into_iter().map(|(_, path)| path).collect()
}

/// The first path, and those that are as fast and as near and share no port with it.
pub fn stripes(paths: impl IntoIterator<Item = Path>) -> Vec<Path> {
    let mut chosen: Vec<Path> = Vec::new();
    for path in paths {
        let goes_with = |other: &Path| {
            (other.gigabits, other.near_ends) == (path.gigabits, path.near_ends)
                && other.ours != path.ours
                && other.theirs != path.theirs
        };
        if chosen.len() < MOST_STRIPES && chosen.iter().all(goes_with) {
            chosen.push(path);
        }
    }
    chosen
}
