//! The neighbourhood collectives. Cost: one round, of one message for each edge.

use crate::{Blocks, Peer, Schedule, Span};

/// One process's edges, in the order of its blocks. `None` is an edge to nobody, whose block is left alone.
#[derive(Clone, Copy, Debug)]
pub struct Neighbours<'a> {
    pub sources: &'a [Option<u32>],
    pub destinations: &'a [Option<u32>],
    /// In a grid, blocks 2d and 2d + 1 face down and up along dimension d, and what is sent up arrives from
    /// below. Elsewhere the nth block that one process sends to another is the nth that comes from it.
    pub is_grid: bool,
}

/// `own` is the size of the input, which every destination gets.
pub fn allgather(plan: &mut Schedule, rank: u32, neighbours: Neighbours, own: usize, output: Blocks) {
    exchange(plan, rank, neighbours, |_| Span::input(own), output);
}

pub fn alltoall(plan: &mut Schedule, rank: u32, neighbours: Neighbours, input: Blocks, output: Blocks) {
    exchange(plan, rank, neighbours, |block| input.input(block), output);
}

/// Empty blocks are sent too, so that a count that is zero at one end only leaves nobody waiting.
fn exchange(
    plan: &mut Schedule,
    rank: u32,
    Neighbours { sources, destinations, is_grid }: Neighbours,
    sent: impl Fn(u32) -> Span,
    output: Blocks,
) {
    plan.accept_short();
    let leaving = (0..).zip(destinations).filter_map(|(block, &to)| Some((to?, sent(block))));
    // The order matters where both neighbours along a dimension are one process.
    let blocks = (0..sources.len() as u32).map(|turn| turn ^ u32::from(is_grid));
    let arriving = blocks.filter_map(|block| Some((sources[block as usize]?, output.output(block))));

    let is_own = |&(peer, _): &(u32, Span)| peer == rank;
    for (to, data) in leaving.clone().filter(|edge| !is_own(edge)) {
        plan.send(Peer::Local(to), data);
    }
    for (from, into) in arriving.clone().filter(|edge| !is_own(edge)) {
        plan.receive(Peer::Local(from), into);
    }
    for ((_, data), (_, into)) in leaving.filter(is_own).zip(arriving.filter(is_own)) {
        plan.copy(data, into);
    }
}
