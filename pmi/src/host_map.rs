//! Which host each process of a job is on.

use serde::{Deserialize, Serialize};

use crate::MAX_JOB_SIZE;

/// `hosts` consecutive hosts from `first_host`, each taking `per_host` consecutive processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostBlock {
    pub first_host: u32,
    pub hosts: u32,
    pub per_host: u32,
}

impl HostBlock {
    fn len(&self) -> u64 {
        u64::from(self.hosts) * u64::from(self.per_host)
    }

    /// How many of this block's first `count` processes are on `host`.
    fn count_on(&self, host: u32, count: u64) -> u64 {
        match host.checked_sub(self.first_host) {
            Some(nth) if nth < self.hosts => {
                let per_host = u64::from(self.per_host);
                count.saturating_sub(u64::from(nth) * per_host).min(per_host)
            }
            _ => 0,
        }
    }
}

/// A pattern of blocks, repeated until every process is placed. Block and cyclic layouts take one block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "(u32, Vec<HostBlock>)", into = "(u32, Vec<HostBlock>)")]
pub struct HostMap {
    size: u32,
    blocks: Vec<HostBlock>,
    period: u64,
}

impl HostMap {
    /// `None` if the job or a block is empty or larger than a job can be.
    pub fn new(size: u32, blocks: Vec<HostBlock>) -> Option<HostMap> {
        let limit = u64::from(MAX_JOB_SIZE);
        let sound = |block: &HostBlock| (1..=limit).contains(&block.len()) && block.first_host < MAX_JOB_SIZE;
        if !(1..=MAX_JOB_SIZE).contains(&size) || blocks.is_empty() || !blocks.iter().all(sound) {
            return None;
        }
        Some(HostMap { size, period: blocks.iter().map(HostBlock::len).sum(), blocks })
    }

    /// Every process on host 0. Panics unless `size` is a possible size for a job.
    pub fn single_host(size: u32) -> HostMap {
        HostMap::cyclic(size, 1)
    }

    /// Processes dealt in turn onto `hosts` hosts. Panics unless both are possible sizes for a job.
    pub fn cyclic(size: u32, hosts: u32) -> HostMap {
        HostMap::new(size, vec![HostBlock { first_host: 0, hosts, per_host: 1 }])
            .expect("a job has from 1 to MAX_JOB_SIZE processes and hosts")
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn host_of(&self, index: u32) -> u32 {
        let mut offset = u64::from(index) % self.period;
        for block in &self.blocks {
            if offset < block.len() {
                return block.first_host + offset as u32 / block.per_host;
            }
            offset -= block.len();
        }
        unreachable!("the period is the sum of the blocks' lengths")
    }

    /// The place of a process among those of its host, in order of index.
    pub fn local_index(&self, index: u32) -> u32 {
        self.count_on(self.host_of(index), index)
    }

    pub fn local_count(&self, host: u32) -> u32 {
        self.count_on(host, self.size)
    }

    /// One more than the highest host that has a process.
    pub fn host_count(&self) -> u32 {
        let used = self.prefix(self.size.into()).filter(|(_, count)| *count > 0);
        used.map(|(block, count)| block.first_host + (count as u32).div_ceil(block.per_host))
            .fold(0, u32::max)
    }

    /// The processes of a host, in order.
    pub fn indices_on(&self, host: u32) -> impl Iterator<Item = u32> {
        (0..self.size).filter(move |&index| self.host_of(index) == host)
    }

    /// How many of the job's first `count` processes are on `host`.
    fn count_on(&self, host: u32, count: u32) -> u32 {
        let within =
            |count| self.prefix(count).map(|(block, count)| block.count_on(host, count)).sum::<u64>();
        let count = u64::from(count);
        (count / self.period * within(self.period) + within(count % self.period)) as u32
    }

    /// Each block, with its share of the pattern's first `count` processes.
    fn prefix(&self, mut count: u64) -> impl Iterator<Item = (&HostBlock, u64)> {
        self.blocks.iter().map(move |block| {
            let share = count.min(block.len());
            count -= share;
            (block, share)
        })
    }
}

impl TryFrom<(u32, Vec<HostBlock>)> for HostMap {
    type Error = &'static str;

    fn try_from((size, blocks): (u32, Vec<HostBlock>)) -> Result<Self, Self::Error> {
        HostMap::new(size, blocks).ok_or("an impossible map of hosts")
    }
}

impl From<HostMap> for (u32, Vec<HostBlock>) {
    fn from(map: HostMap) -> Self {
        (map.size, map.blocks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(first_host: u32, hosts: u32, per_host: u32) -> HostBlock {
        HostBlock { first_host, hosts, per_host }
    }

    #[test]
    fn agrees_with_the_pattern_written_out() {
        let cases: [(&[HostBlock], &[u32]); 4] = [
            (&[block(0, 1, 1)], &[0]),
            (&[block(0, 3, 1)], &[0, 1, 2]),
            (&[block(0, 2, 3)], &[0, 0, 0, 1, 1, 1]),
            (&[block(0, 1, 2), block(1, 2, 1), block(0, 2, 2)], &[0, 0, 1, 2, 0, 0, 1, 1]),
        ];
        for (blocks, pattern) in cases {
            for size in 1..20 {
                let map = HostMap::new(size, blocks.to_vec()).unwrap();
                let hosts: Vec<u32> = pattern.iter().copied().cycle().take(size as usize).collect();
                assert_eq!(map.host_count(), hosts.iter().max().unwrap() + 1);
                for (index, &host) in (0..).zip(&hosts) {
                    let local: Vec<u32> = (0..size).filter(|&other| hosts[other as usize] == host).collect();
                    assert_eq!(map.host_of(index), host);
                    assert_eq!(local[map.local_index(index) as usize], index);
                    assert_eq!(map.local_count(host) as usize, local.len());
                    assert_eq!(map.indices_on(host).collect::<Vec<_>>(), local);
                }
            }
        }
    }

    #[test]
    fn refuses_empty_and_oversized_parts() {
        assert_eq!(HostMap::new(0, vec![block(0, 1, 1)]), None);
        assert_eq!(HostMap::new(1, vec![]), None);
        assert_eq!(HostMap::new(1, vec![block(0, 1, 0)]), None);
        assert_eq!(HostMap::new(1, vec![block(0, u32::MAX, u32::MAX)]), None);
        assert_eq!(HostMap::new(1, vec![block(u32::MAX, 2, 1)]), None);
    }
}
