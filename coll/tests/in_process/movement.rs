//! The collectives that only move data.

use weft_coll::algorithms::{allgather, alltoall, barrier, bcast, gather, scatter};
use weft_coll::{Blocks, Collective, Root, Step};

use crate::cluster::{Rank, WORD, check, run_to_end, word};
use crate::way::Way;
use crate::{communicators, pairs, placements, root_seen_by, rooted};

/// Blocks of so many words, or of up to three that depend on both ends.
#[derive(Clone, Copy)]
struct Layout {
    even: Option<usize>,
}

/// Each layout with each algorithm, where uneven blocks have algorithms of their own or only one.
fn layouts(even: Collective, uneven: Option<Collective>) -> Vec<(Layout, Way)> {
    let evenly = |words| Way::all(even).map(move |way| (Layout { even: Some(words) }, way));
    let unevenly = Way::all(uneven.unwrap_or(even)).take(if uneven.is_some() { usize::MAX } else { 1 });
    [0, 2].into_iter().flat_map(evenly).chain(unevenly.map(|way| (Layout { even: None }, way))).collect()
}

impl Layout {
    fn block(self, from: u32, to: u32) -> Vec<u64> {
        let words = self.even.unwrap_or((from + to) as usize % 4);
        (1..=words).map(|salt| word(salt, from, to)).collect()
    }

    /// The areas that hold these blocks, and their sizes.
    fn areas(self, blocks: impl Iterator<Item = Vec<u64>>) -> (Vec<Vec<u64>>, Vec<usize>) {
        let blocks: Vec<_> = blocks.collect();
        let sizes = blocks.iter().map(|block| block.len() * WORD).collect();
        (if self.even.is_some() { vec![blocks.concat()] } else { blocks }, sizes)
    }

    fn blocks(self, sizes: &[usize]) -> Blocks<'_> {
        self.even.map_or(Blocks::Uneven(sizes), |words| Blocks::Even(words * WORD))
    }

    /// Prepares to gather a block from each peer, and returns the size of our input and of each block.
    fn prepare_gather(self, rank: &mut Rank, in_place: bool) -> (Option<usize>, Vec<usize>) {
        let blocks =
            peers(rank).map(|from| blank_unless(in_place && from == rank.seat.rank, self.block(from, 0)));
        let sizes;
        (rank.outputs, sizes) = self.areas(blocks);
        rank.inputs = vec![self.block(rank.seat.rank, 0)];
        ((!in_place).then_some(rank.inputs[0].len() * WORD), sizes)
    }

    fn gathered(self, rank: &Rank) -> Vec<u64> {
        peers(rank).flat_map(|from| self.block(from, 0)).collect()
    }
}

fn peers(rank: &Rank) -> std::ops::Range<u32> {
    0..rank.seat.peer_count()
}

fn blank_unless(filled: bool, block: Vec<u64>) -> Vec<u64> {
    if filled { block } else { vec![0; block.len()] }
}

#[test]
fn nobody_leaves_a_barrier_before_all_have_entered() {
    let way = Way::usual();
    for sizes in communicators().filter(|sizes| sizes.len() == 1) {
        let ranks = run_to_end(&sizes, |rank| barrier::plan(&mut rank.run.schedule, way.scene(rank.seat)));
        // All ranks take the same rounds, so one pass for each round spreads who has been heard of.
        let mut heard: Vec<u128> = (0..sizes[0]).map(|rank| 1 << rank).collect();
        for position in 0..ranks[0].run.schedule.steps().len() {
            let before = heard.clone();
            for (rank, heard) in ranks.iter().zip(&mut heard) {
                if let Step::Receive { from: weft_coll::Peer::Local(from), .. } =
                    rank.run.schedule.steps()[position]
                {
                    *heard |= before[from as usize];
                }
            }
        }
        assert!(heard.iter().all(|heard| heard.count_ones() == sizes[0]), "among {sizes:?}");
    }
}

#[test]
fn a_barrier_carries_news() {
    let way = Way::usual();
    let news = |side: usize| 7 + side as u64;
    for sizes in communicators() {
        let prepare = |rank: &mut Rank| {
            rank.outputs = vec![vec![0; sizes.len()]];
            rank.outputs[0][0] = if rank.seat.rank == 0 { news(rank.side) } else { 0 };
            barrier::announce(&mut rank.run.schedule, way.scene(rank.seat), WORD);
        };
        check(&sizes, prepare, |rank| [rank.side, 1 - rank.side].map(news)[..sizes.len()].to_vec());
    }
}

#[test]
fn broadcasts() {
    for (way, words) in pairs(Way::all(Collective::Bcast), &[0, 1, 41]) {
        let data =
            Vec::from_iter((1..=*words).map(|position: u64| position.wrapping_mul(0x0123_4567_89ab_cdef)));
        for (sizes, root) in rooted() {
            let prepare = |rank: &mut Rank| {
                let (seat, root) = (rank.seat, root_seen_by(rank, root));
                rank.outputs = vec![blank_unless(root.is_at(seat), data.clone())];
                bcast::plan(rank.plan(), way.scene(seat), root, data.len() * WORD);
                let receives = rank.plan().steps().iter().any(|step| matches!(step, Step::Receive { .. }));
                assert!(!(receives && root.is_at(seat)), "the root's buffer may be read-only");
            };
            check(&sizes, prepare, |rank| {
                blank_unless(root_seen_by(rank, root) != Root::Beside, data.clone())
            });
        }
    }
}

#[test]
fn gathers() {
    for ((sizes, root), (layout, way)) in pairs(rooted(), &layouts(Collective::Gather, None)) {
        let prepare = |rank: &mut Rank| {
            let (seat, seen) = (rank.seat, root_seen_by(rank, root));
            let in_place = seen == Root::Local(seat.rank) && root % 2 == 1;
            let (own, sizes) = layout.prepare_gather(rank, in_place);
            gather::plan(
                rank.plan(),
                way.scene(seat),
                seen,
                own.filter(|_| seen.serves_us()),
                layout.blocks(&sizes),
            );
        };
        check(&sizes, prepare, |rank| {
            blank_unless(root_seen_by(rank, root).is_at(rank.seat), layout.gathered(rank))
        });
    }
}

#[test]
fn scatters() {
    for ((sizes, root), (layout, way)) in pairs(rooted(), &layouts(Collective::Scatter, None)) {
        let receives = |rank: &Rank| {
            let seen = root_seen_by(rank, root);
            seen.serves_us() && !(seen.is_at(rank.seat) && root % 2 == 1)
        };
        let prepare = |rank: &mut Rank| {
            let (seat, seen, sizes) = (rank.seat, root_seen_by(rank, root), &mut Vec::new());
            if seen.is_at(seat) {
                (rank.inputs, *sizes) = layout.areas(peers(rank).map(|to| layout.block(0, to)));
            }
            rank.outputs = vec![blank_unless(false, layout.block(0, seat.rank))];
            let own = receives(rank).then_some(rank.outputs[0].len() * WORD);
            scatter::plan(rank.plan(), way.scene(seat), seen, layout.blocks(sizes), own);
        };
        check(&sizes, prepare, |rank| blank_unless(receives(rank), layout.block(0, rank.seat.rank)));
    }
}

#[test]
fn allgathers() {
    for (sizes, in_place) in placements() {
        for (layout, way) in layouts(Collective::Allgather, Some(Collective::Allgatherv)) {
            let prepare = |rank: &mut Rank| {
                let (own, sizes) = layout.prepare_gather(rank, in_place);
                allgather::plan(&mut rank.run.schedule, way.scene(rank.seat), own, layout.blocks(&sizes));
            };
            check(&sizes, prepare, |rank| layout.gathered(rank));
        }
    }
}

#[test]
fn gathers_both_groups() {
    let way = Way::usual();
    let group = |side, size| (0..size).map(move |rank| word(side + 1, rank, 0));
    let everybody = |rank: &Rank| -> Vec<u64> {
        group(rank.side, rank.seat.size)
            .chain(group(1 - rank.side, rank.seat.remote_size.unwrap_or(0)))
            .collect()
    };
    for sizes in communicators() {
        let prepare = |rank: &mut Rank| {
            let (all, me) = (everybody(rank), rank.seat.rank as usize);
            rank.outputs = vec![vec![0; all.len()]];
            rank.outputs[0][me] = all[me];
            allgather::both_groups(&mut rank.run.schedule, way.scene(rank.seat), WORD);
        };
        check(&sizes, prepare, everybody);
    }
}

#[test]
fn exchanges_all_to_all() {
    for (sizes, in_place) in placements() {
        for (layout, way) in layouts(Collective::Alltoall, None) {
            let prepare = |rank: &mut Rank| {
                let (seat, sizes);
                seat = rank.seat;
                (rank.inputs, sizes) = layout.areas(peers(rank).map(|to| layout.block(seat.rank, to)));
                rank.outputs = rank.inputs.iter().map(|area| blank_unless(in_place, area.clone())).collect();
                let blocks = layout.blocks(&sizes);
                alltoall::plan(rank.plan(), way.scene(seat), (!in_place).then_some(blocks), blocks);
            };
            check(&sizes, prepare, |rank| {
                peers(rank).flat_map(|from| layout.block(from, rank.seat.rank)).collect()
            });
        }
    }
}

#[test]
fn exchanges_in_place_blocks_that_do_not_all_fit_the_scratch() {
    let (layout, way) = (Layout { even: Some(12_000) }, Way::usual());
    let prepare = |rank: &mut Rank| {
        let seat = rank.seat;
        (rank.outputs, _) = layout.areas(peers(rank).map(|to| layout.block(seat.rank, to)));
        alltoall::plan(rank.plan(), way.scene(seat), None, layout.blocks(&[]));
    };
    check(&[6], prepare, |rank| peers(rank).flat_map(|from| layout.block(from, rank.seat.rank)).collect());
}
