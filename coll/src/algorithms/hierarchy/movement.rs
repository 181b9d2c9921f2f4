//! Broadcast, allgather and alltoall, for h hosts of m ranks.

use super::host::Host;
use crate::algorithms::{allgather, bcast};
use crate::{Peer, Scene, Schedule, Span};

/// Cost: a broadcast of the leaders, and then n bytes down each level, piece by piece.
pub fn bcast(plan: &mut Schedule, scene: Scene, root: u32, data: Span) {
    Host::plan(plan, scene, data.bytes, |host| {
        let roots_host = host.hosts.of(root);
        host.among_leaders(root, |plan, scene| bcast::within_group(plan, scene, roots_host, data));
        host.spread(&host.chain(host.leader(root)), data);
    });
}

/// Runs of neighbouring ranks: the first of each, its place in the list, and how many there are.
fn runs(ranks: &[u32]) -> impl Iterator<Item = (usize, usize, usize)> {
    ranks.chunk_by(|one, next| one + 1 == *next).scan(0, |place, run| {
        *place += run.len();
        Some((run[0] as usize, *place - run.len(), run.len()))
    })
}

/// Our own block is in its place in `all` already. Cost: on one host, a block posted and m - 1 read. Otherwise
/// m blocks to the leader, an allgather of the leaders, and a broadcast of all blocks.
pub fn allgather(plan: &mut Schedule, scene: Scene, all: Span, block: usize) {
    Host::plan(plan, scene, block, |host| {
        let (hosts, blocks) =
            (host.hosts, |of: Span, first: usize, count: usize| of.part(first * block, count * block));
        let by_host = if hosts.ranks().is_sorted() { all } else { host.plan.scratch(all.bytes) };
        let takers = 0..if hosts.count() == 1 { host.size() } else { 1 };
        let place = |member: u32| blocks(by_host, hosts.ranks_before(host.number) + member as usize, 1);
        let givers = (0..host.size()).filter(|_| takers.contains(&host.me));
        let takes = Vec::from_iter(givers.map(|member| (member, 0, place(member))));
        let gives = Vec::from_iter(takers.map(|member| (member, 0..block)));
        host.trade(block, blocks(all, scene.seat.rank as usize, 1), &gives, &takes);
        if hosts.count() == 1 {
            return;
        }
        host.among_leaders(0, |plan, scene| {
            allgather::uneven(plan, scene, by_host, |host| hosts.ranks_before(host) * block);
        });
        host.spread(&host.chain(0), by_host);
        for (rank, place, count) in runs(hosts.ranks()) {
            host.plan.copy(blocks(by_host, place, count), blocks(all, rank, count));
        }
    });
}

/// `input` is apart from the output. Two hosts exchange one message each way, and a host's members share
/// that work. Cost: p blocks posted and read twice, and h / m messages of m² blocks.
pub fn alltoall(plan: &mut Schedule, scene: Scene, input: Span, block: usize, place: impl Fn(u32) -> Span) {
    Host::plan(plan, scene, block, |host| {
        let (hosts, here, me, size) = (host.hosts, host.number, host.me, host.size());
        let blocks = |of: Span, first: usize, count: usize| of.part(first * block, count * block);
        let by_host = if hosts.ranks().is_sorted() { input } else { host.plan.scratch(input.bytes) };
        for (rank, place, count) in runs(hosts.ranks()) {
            host.plan.copy(blocks(input, rank, count), blocks(by_host, place, count));
        }
        let range_for = |there: u32| hosts.ranks_before(there) * block..hosts.ranks_before(there + 1) * block;
        let served_by =
            |member: u32| (member..hosts.count()).step_by(size as usize).filter(move |&there| there != here);
        let bytes_of = |member: u32| served_by(member).map(|there| range_for(there).len()).sum::<usize>();

        // Blocks for this host go straight to their places, and the others to the member that serves their host.
        let own_block = |member: u32| range_for(here).start + member as usize * block;
        let mut gives =
            Vec::from_iter((0..size).map(|member| (member, own_block(member)..own_block(member + 1))));
        gives.extend(
            (0..size).flat_map(|member| served_by(member).map(move |there| (member, range_for(there)))),
        );
        let neighbours = (0..size).map(|step| (me + size - step) % size);
        let mut takes = Vec::from_iter(
            neighbours.map(|member| (member, own_block(me), place(host.ranks[member as usize]))),
        );
        let mut parcels = Vec::new();
        for there in served_by(me) {
            let range = range_for(there);
            let [leaving, coming] = [(); 2].map(|()| host.plan.scratch(size as usize * range.len()));
            takes.extend((0..size).map(|member| {
                (member, range.start, leaving.part(member as usize * range.len(), range.len()))
            }));
            parcels.push((there, leaving, coming));
        }
        host.trade(input.bytes, by_host, &gives, &takes);
        if hosts.count() == 1 {
            return;
        }

        for &(there, leaving, coming) in &parcels {
            let ranks = hosts.ranks_on(there);
            let peer = Peer::Local(ranks[here as usize % ranks.len()]);
            host.plan.receive(peer, coming);
            host.plan.send(peer, leaving);
        }
        host.plan.wait();

        // Parcels are in the order of their senders, and each member wants its blocks side by side.
        let (width, mut filled) = (bytes_of(me), 0);
        let sorted = host.plan.scratch(size as usize * width);
        for member in 0..size as usize {
            for &(there, _, coming) in &parcels {
                for sender in 0..hosts.ranks_on(there).len() {
                    host.plan
                        .copy(blocks(coming, sender * size as usize + member, 1), blocks(sorted, filled, 1));
                    filled += 1;
                }
            }
        }
        let servers = Vec::from_iter((0..size).filter(|&member| served_by(member).next().is_some()));
        let takers = (0..size as usize).filter(|_| servers.contains(&me));
        let gives =
            Vec::from_iter(takers.map(|member| (member as u32, member * width..(member + 1) * width)));
        let mut take =
            |&member: &u32| (member, me as usize * bytes_of(member), host.plan.scratch(bytes_of(member)));
        let takes = Vec::from_iter(servers.iter().map(&mut take));
        host.trade(size as usize * (0..size).map(bytes_of).max().unwrap_or(0), sorted, &gives, &takes);
        for (member, _, arrived) in takes {
            for (nth, &sender) in served_by(member).flat_map(|there| hosts.ranks_on(there)).enumerate() {
                host.plan.copy(blocks(arrived, nth, 1), place(sender));
            }
        }
    });
}
