//! Which ranks of a communicator share a host, and within a host a NUMA node or a cache.

use std::collections::BTreeMap;

/// Each member of a team may read what all the others post, so teams are small.
const MOST_TEAM_MEMBERS: usize = 16;

/// Hosts are numbered in the order of their lowest ranks. A member is a rank's place on its host.
#[derive(Debug, PartialEq, Eq)]
pub struct Hosts {
    /// All ranks, host by host, and where each host's begin.
    ranks: Vec<u32>,
    starts: Vec<u32>,
    host_of: Vec<u32>,
}

impl Hosts {
    /// Takes a name for each rank's host.
    pub fn new<Name: Ord>(names: impl IntoIterator<Item = Name>) -> Hosts {
        let (mut numbers, mut starts) = (BTreeMap::new(), vec![0]);
        let mut number_of = |name| {
            let next = numbers.len() as u32;
            *numbers.entry(name).or_insert(next)
        };
        let host_of: Vec<u32> = names.into_iter().map(&mut number_of).collect();
        let mut ranks = Vec::from_iter(0..host_of.len() as u32);
        ranks.sort_by_key(|&rank| host_of[rank as usize]);
        for together in ranks.chunk_by(|&one, &other| host_of[one as usize] == host_of[other as usize]) {
            starts.push(starts[starts.len() - 1] + together.len() as u32);
        }
        Hosts { ranks, starts, host_of }
    }

    pub fn count(&self) -> u32 {
        self.starts.len() as u32 - 1
    }

    pub fn of(&self, rank: u32) -> u32 {
        self.host_of[rank as usize]
    }

    /// In rising order.
    pub fn ranks_on(&self, host: u32) -> &[u32] {
        &self.ranks[self.ranks_before(host)..self.ranks_before(host + 1)]
    }

    /// How many ranks the hosts before this one have.
    pub fn ranks_before(&self, host: u32) -> usize {
        self.starts[host as usize] as usize
    }

    /// All ranks, host by host.
    pub fn ranks(&self) -> &[u32] {
        &self.ranks
    }

    pub fn member(&self, rank: u32) -> u32 {
        self.ranks_on(self.of(rank)).partition_point(|&other| other < rank) as u32
    }
}

/// Where a process runs on its host. Processes that may run anywhere all have the same place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub numa_node: u16,
    pub cache: u16,
}

/// One host's members in teams, level by level. The first of each team is in the next level, and the last level
/// is one team. A host with one member has no level.
#[derive(Debug, PartialEq, Eq)]
pub struct Teams(Vec<Vec<Vec<u32>>>);

/// The members that work together at one level.
pub(crate) struct Team {
    pub level: u32,
    pub members: Vec<u32>,
    /// The one that goes on to the next level.
    pub head: u32,
}

impl Teams {
    /// Takes each member's place.
    pub fn new(places: &[Place]) -> Teams {
        let neighbourhoods: [fn(Place) -> Place; 3] =
            [|place| place, |place| Place { cache: 0, ..place }, |_| Place::default()];
        let (mut levels, mut members) = (Vec::new(), Vec::from_iter(0..places.len() as u32));
        for neighbourhood in neighbourhoods {
            let key = |&member: &u32| neighbourhood(places[member as usize]);
            members.sort_by_key(|member| (key(member), *member));
            while members.windows(2).any(|pair| key(&pair[0]) == key(&pair[1])) {
                let groups = members.chunk_by(|one, other| key(one) == key(other));
                let teams = groups.flat_map(|group| {
                    group.chunks(group.len().div_ceil(group.len().div_ceil(MOST_TEAM_MEMBERS)))
                });
                let teams: Vec<Vec<u32>> = teams.map(Vec::from).collect();
                members = teams.iter().map(|team| team[0]).collect();
                levels.push(teams);
            }
        }
        Teams(levels)
    }

    pub fn depth(&self) -> u32 {
        self.0.len() as u32
    }

    /// The teams that `member` is in, from the lowest on, where `root` takes the place of each head above it.
    pub(crate) fn chain(&self, member: u32, root: u32) -> Vec<Team> {
        let (mut chain, mut own, mut roots) = (Vec::new(), member, root);
        for (level, teams) in (0..).zip(&self.0) {
            let team_of = |member| teams.iter().find(|team| team.contains(&member)).expect("heads go on");
            let (team, roots_team) = (team_of(own), team_of(roots));
            let members = team.iter().map(|&other| if other == roots { root } else { other }).collect();
            let head = if team == roots_team { root } else { team[0] };
            chain.push(Team { level, members, head });
            if head != member {
                break;
            }
            (own, roots) = (team[0], roots_team[0]);
        }
        chain
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_numbered_by_their_lowest_ranks() {
        let hosts = Hosts::new("cacba".chars());
        assert_eq!([0, 1, 2].map(|host| hosts.ranks_on(host)), [&[0, 2][..], &[1, 4], &[3]]);
        assert_eq!((hosts.count(), hosts.of(4), hosts.member(4)), (3, 1, 1));
    }

    #[test]
    fn teams_follow_caches_and_then_numa_nodes() {
        let places = Vec::from_iter((0..128).map(|core| Place { numa_node: core % 2, cache: core % 16 }));
        let chain = Teams::new(&places).chain(19, 19);
        let members = Vec::from_iter(chain.iter().map(|team| &team.members[..]));
        assert_eq!(members, [&[3, 19, 35, 51, 67, 83, 99, 115][..], &[1, 19, 5, 7, 9, 11, 13, 15], &[0, 19]]);
    }

    #[test]
    fn a_crowd_with_no_places_is_split_evenly() {
        let sizes = |members| {
            let teams = Teams::new(&vec![Place::default(); members]);
            Vec::from_iter(teams.chain(0, 0).iter().map(|team| team.members.len()))
        };
        assert_eq!(
            [sizes(1), sizes(16), sizes(17), sizes(300)],
            [vec![], vec![16], vec![9, 2], vec![16, 10, 2]]
        );
    }
}
