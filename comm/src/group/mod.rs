//! An ordered set of processes, from any mix of jobs.

mod algebra;
mod run;
mod wire;

use std::sync::OnceLock;

use weft_pmi::{JobId, ProcessId};

pub use algebra::{GroupError, Likeness, Triplet};
use run::Run;

/// Beyond this many runs, scanning them costs more than a list saves.
const MAX_RUNS: usize = 8;

/// Equal sequences of processes have equal representations, however they were made.
#[derive(Debug)]
pub struct Group {
    size: u32,
    /// The leading ranks, which are nearly always all of them.
    head: Run,
    tail: Tail,
}

#[derive(Debug)]
enum Tail {
    Runs(Box<[Run]>),
    List { processes: Box<[ProcessId]>, sorted_positions: OnceLock<Box<[u32]>> },
}

impl Group {
    pub fn empty() -> Group {
        Group::from_runs(Vec::new())
    }

    /// All the processes of a job, in order.
    pub fn whole_job(job: JobId, size: u32) -> Group {
        let head = Run { count: size, ..Run::of(ProcessId { job, index: 0 }) };
        Group::from_runs(vec![head])
    }

    fn from_runs(runs: Vec<Run>) -> Group {
        let size = runs.iter().map(|run| run.count).sum();
        let (head, rest) = runs.split_first().unwrap_or((&Run::EMPTY, &[]));
        let tail = if runs.len() <= MAX_RUNS {
            Tail::Runs(rest.into())
        } else {
            let processes = rest.iter().flat_map(Run::processes).collect();
            Tail::List { processes, sorted_positions: OnceLock::new() }
        };
        Group { size, head: *head, tail }
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The member with this rank, which must be below the size.
    #[inline]
    pub fn process(&self, rank: u32) -> ProcessId {
        if rank < self.head.count { self.head.process(rank) } else { self.process_in_tail(rank) }
    }

    fn process_in_tail(&self, rank: u32) -> ProcessId {
        let mut position = rank - self.head.count;
        match &self.tail {
            Tail::List { processes, .. } => processes[position as usize],
            Tail::Runs(runs) => {
                let mut at = 0;
                while position >= runs[at].count {
                    position -= runs[at].count;
                    at += 1;
                }
                runs[at].process(position)
            }
        }
    }

    pub fn rank_of(&self, process: ProcessId) -> Option<u32> {
        if let Some(rank) = self.head.position(process) {
            return Some(rank);
        }
        let mut before = self.head.count;
        match &self.tail {
            Tail::Runs(runs) => runs.iter().find_map(|run| {
                let rank = run.position(process).map(|position| before + position);
                before += run.count;
                rank
            }),
            Tail::List { processes, sorted_positions } => {
                let at = |position: &u32| processes[*position as usize];
                let sorted = sorted_positions.get_or_init(|| {
                    let mut positions: Box<[u32]> = (0..processes.len() as u32).collect();
                    positions.sort_unstable_by_key(at);
                    positions
                });
                Some(before + sorted[sorted.binary_search_by_key(&process, at).ok()?])
            }
        }
    }

    pub fn contains(&self, process: ProcessId) -> bool {
        self.rank_of(process).is_some()
    }

    /// The jobs of the members, some of them more than once.
    pub fn jobs(&self) -> impl Iterator<Item = JobId> + '_ {
        let (runs, processes): (&[Run], &[ProcessId]) = match &self.tail {
            Tail::Runs(runs) => (runs, &[]),
            Tail::List { processes, .. } => (&[], processes),
        };
        let runs = [&self.head].into_iter().chain(runs).filter(|run| run.count > 0);
        runs.map(|run| run.job).chain(processes.iter().map(|process| process.job))
    }

    /// The members in rank order.
    pub fn processes(&self) -> impl ExactSizeIterator<Item = ProcessId> + '_ {
        (0..self.size).map(|rank| self.process(rank))
    }
}

/// The processes must be distinct.
impl FromIterator<ProcessId> for Group {
    fn from_iter<I: IntoIterator<Item = ProcessId>>(processes: I) -> Group {
        Group::from_runs(Run::cover(processes))
    }
}

impl PartialEq for Group {
    fn eq(&self, other: &Group) -> bool {
        self.head == other.head
            && match (&self.tail, &other.tail) {
                (Tail::Runs(ours), Tail::Runs(theirs)) => ours == theirs,
                (Tail::List { processes: ours, .. }, Tail::List { processes: theirs, .. }) => ours == theirs,
                _ => false,
            }
    }
}

impl Eq for Group {}

#[cfg(test)]
mod tests;
