//! Every algorithm, run by the real executor at many sizes.

mod choice;
mod cluster;
mod faults;
mod movement;
mod reductions;
mod way;

use cluster::Rank;
use weft_coll::Root;

/// The sizes of intracommunicators, and of the two groups of intercommunicators.
fn communicators() -> impl Iterator<Item = Vec<u32>> {
    let pairs = [1, 2, 3, 7, 35].into_iter().flat_map(|first| [1, 2, 5, 8].map(|second| vec![first, second]));
    (1..=20).chain([31, 32, 33, 70]).map(|size| vec![size]).chain(pairs)
}

/// Each communicator with several roots, which are in its first group.
fn rooted() -> impl Iterator<Item = (Vec<u32>, u32)> {
    communicators().flat_map(|sizes| {
        let step = sizes[0] as usize / 12 * 3 + 1;
        (0..sizes[0]).rev().step_by(step).map(move |root| (sizes.clone(), root))
    })
}

/// Each communicator, and whether to work in place, as only intracommunicators can.
fn placements() -> impl Iterator<Item = (Vec<u32>, bool)> {
    let in_place = communicators().filter(|sizes| sizes.len() == 1).map(|sizes| (sizes, true));
    communicators().map(|sizes| (sizes, false)).chain(in_place)
}

fn root_seen_by(rank: &Rank, root: u32) -> Root {
    match (rank.seat.is_inter(), rank.side) {
        (false, _) => Root::Local(root),
        (true, 0) if rank.seat.rank == root => Root::Here,
        (true, 0) => Root::Beside,
        (true, _) => Root::Remote(root),
    }
}

/// Each of the first with each of the second.
fn pairs<A: Clone, B>(first: impl Iterator<Item = A>, second: &[B]) -> impl Iterator<Item = (A, &B)> {
    first.flat_map(move |one| second.iter().map(move |other| (one.clone(), other)))
}
