//! Evenly spaced processes of one job.

use weft_pmi::{JobId, ProcessId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub job: JobId,
    pub first: u32,
    /// Never zero.
    pub stride: i32,
    pub count: u32,
}

impl Run {
    pub const EMPTY: Run = Run { job: JobId(0), first: 0, stride: 1, count: 0 };

    pub fn of(process: ProcessId) -> Run {
        Run { job: process.job, first: process.index, stride: 1, count: 1 }
    }

    /// Cuts a sequence into runs, each as long as it can be.
    pub fn cover(processes: impl IntoIterator<Item = ProcessId>) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        for process in processes {
            if !runs.last_mut().is_some_and(|run| run.extend(process)) {
                runs.push(Run::of(process));
            }
        }
        runs
    }

    fn extend(&mut self, process: ProcessId) -> bool {
        if self.count == 1 && process.job == self.job && process.index != self.first {
            self.stride = process.index.wrapping_sub(self.first) as i32;
        }
        let follows = self.process(self.count) == process;
        self.count += u32::from(follows);
        follows
    }

    #[inline]
    pub fn process(&self, position: u32) -> ProcessId {
        ProcessId { job: self.job, index: self.first.wrapping_add(position.wrapping_mul(self.stride as u32)) }
    }

    pub fn position(&self, process: ProcessId) -> Option<u32> {
        let (distance, stride) = (i64::from(process.index) - i64::from(self.first), i64::from(self.stride));
        let position = u32::try_from(distance / stride).ok()?;
        (process.job == self.job && distance % stride == 0 && position < self.count).then_some(position)
    }

    pub fn processes(&self) -> impl Iterator<Item = ProcessId> + '_ {
        (0..self.count).map(|position| self.process(position))
    }
}
