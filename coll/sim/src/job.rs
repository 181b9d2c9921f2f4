//! A made-up communicator. Its processes are numbered through the first group and then the second.

use std::ops::Range;

use weft_coll::{Hosts, Peer, Place, Placement, Scene, Seat, Teams, Tuning};

/// How ranks are dealt to hosts.
#[derive(Clone, Copy, Debug)]
pub enum Spread {
    /// Neighbouring ranks together, evenly.
    Blocks,
    Cyclic,
    /// Evenly, in the order that this seed gives.
    Shuffled(u64),
    /// By this seed, so that the first hosts are crowded and the last have a rank or none.
    Unequal(u64),
}

pub struct Group {
    pub hosts: Hosts,
    /// By host.
    teams: Vec<Teams>,
}

impl Group {
    /// `place` takes a member's number on its host.
    pub fn new(ranks: u32, hosts: u32, spread: Spread, place: impl Fn(u32) -> Place) -> Group {
        let mut names = Vec::from_iter((0..ranks).map(|rank| rank % hosts));
        match spread {
            Spread::Blocks => names.sort(),
            Spread::Cyclic => {}
            Spread::Shuffled(seed) => fastrand::Rng::with_seed(seed).shuffle(&mut names),
            Spread::Unequal(seed) => {
                let mut random = fastrand::Rng::with_seed(seed);
                names.fill_with(|| random.u32(..hosts).min(random.u32(..hosts)));
            }
        }
        let hosts = Hosts::new(names);
        let places = |host| Vec::from_iter((0..hosts.ranks_on(host).len() as u32).map(&place));
        Group { teams: (0..hosts.count()).map(|host| Teams::new(&places(host))).collect(), hosts }
    }

    /// On hosts with two sockets of 64 cores, of which each 8 share a cache.
    pub fn on_large_hosts(ranks: u32, hosts: u32, spread: Spread) -> Group {
        Group::new(ranks, hosts, spread, |core| Place { numa_node: core as u16 / 64, cache: core as u16 / 8 })
    }

    pub fn size(&self) -> u32 {
        self.hosts.ranks().len() as u32
    }
}

pub struct Job {
    pub first: Group,
    /// Of an intercommunicator.
    pub second: Option<Group>,
    pub has_boards: bool,
    pub tuning: Tuning,
}

impl Job {
    pub fn processes(&self) -> Range<u32> {
        0..self.first.size() + self.second.as_ref().map_or(0, Group::size)
    }

    fn group(&self, process: u32) -> &Group {
        self.second.as_ref().filter(|_| process >= self.first.size()).unwrap_or(&self.first)
    }

    /// The processes of this one's group.
    pub(crate) fn locals(&self, process: u32) -> Range<u32> {
        let border = self.first.size();
        if process < border { 0..border } else { border..self.processes().end }
    }

    /// The processes that this one's data is for, or from.
    pub(crate) fn peers(&self, process: u32) -> Range<u32> {
        self.locals(if self.second.is_some() && process < self.first.size() { u32::MAX } else { 0 })
    }

    pub(crate) fn rank(&self, process: u32) -> u32 {
        process - self.locals(process).start
    }

    /// The process that this one calls `peer`, if there is one.
    pub(crate) fn resolve(&self, process: u32, peer: Peer) -> Option<u32> {
        match peer {
            Peer::Local(rank) => self.locals(process).nth(rank as usize),
            Peer::Remote(rank) => self.second.as_ref().and(self.peers(process).nth(rank as usize)),
        }
    }

    /// The processes of this one's group and host, by member.
    pub(crate) fn members(&self, process: u32) -> impl Iterator<Item = u32> {
        let (hosts, first) = (&self.group(process).hosts, self.locals(process).start);
        hosts.ranks_on(hosts.of(process - first)).iter().map(move |rank| first + rank)
    }

    pub(crate) fn member(&self, process: u32, member: u32) -> Option<u32> {
        let (hosts, first) = (&self.group(process).hosts, self.locals(process).start);
        Some(first + hosts.ranks_on(hosts.of(process - first)).get(member as usize)?)
    }

    pub(crate) fn scene(&self, process: u32) -> Scene<'_> {
        let (group, rank) = (self.group(process), self.rank(process));
        let remote_size = self.second.as_ref().map(|_| self.peers(process).len() as u32);
        let placement = (group.hosts.count() < group.size()).then(|| Placement {
            hosts: &group.hosts,
            teams: &group.teams[group.hosts.of(rank) as usize],
            has_boards: self.has_boards,
        });
        Scene { seat: Seat { rank, size: group.size(), remote_size }, tuning: &self.tuning, placement }
    }
}
