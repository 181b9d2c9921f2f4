//! Groups as bytes, for processes that must learn of each other.

use weft_pmi::{JobId, MAX_JOB_SIZE};

use super::{Group, Run};

const RUN_BYTES: usize = 20;

impl Group {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for run in Run::cover(self.processes()) {
            bytes.extend(run.job.0.to_le_bytes());
            bytes.extend([run.first, run.stride as u32, run.count].map(u32::to_le_bytes).as_flattened());
        }
        bytes
    }

    /// `None` if these bytes do not describe processes.
    pub fn from_bytes(bytes: &[u8]) -> Option<Group> {
        let (records, []) = bytes.as_chunks::<RUN_BYTES>() else { return None };
        let runs = records.iter().map(parse_run).collect::<Option<Vec<Run>>>()?;
        let size: u64 = runs.iter().map(|run| u64::from(run.count)).sum();
        (size <= i32::MAX as u64).then(|| runs.iter().flat_map(Run::processes).collect())
    }
}

fn parse_run(record: &[u8; RUN_BYTES]) -> Option<Run> {
    let (job, words) = record.split_first_chunk::<8>()?;
    let &[first, stride, count] = words.as_chunks::<4>().0 else { return None };
    let run = Run {
        job: JobId(u64::from_le_bytes(*job)),
        first: u32::from_le_bytes(first),
        stride: i32::from_le_bytes(stride),
        count: u32::from_le_bytes(count),
    };
    let last = i64::from(run.first) + i64::from(run.count.checked_sub(1)?) * i64::from(run.stride);
    let valid = run.stride != 0 && run.first < MAX_JOB_SIZE && (0..i64::from(MAX_JOB_SIZE)).contains(&last);
    valid.then_some(run)
}
