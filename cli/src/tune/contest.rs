//! Timing the algorithms of one collective against each other, at one size.

use anyhow::{Context, Result};
use weft_coll::tuning::Row;
use weft_coll::{Algorithm, Collective, Question, Tuning};

use super::SIZES;
use super::shapes::Shape;
use crate::bench::collectives::{Call, blocks};
use crate::bench::mpi::{Mpi, ROOT};
use crate::bench::timing::{self, Effort, Workload};

/// The algorithms take turns, so that a disturbance meets them all.
const ROUNDS: usize = 7;
/// A gain of less than this share of the time is not believed, however steady.
const LEAST_GAIN: f64 = 0.1;
const MOST_BUFFER_BYTES: usize = 64 << 20;

pub struct Contest {
    pub collective: Collective,
    /// As a table counts them.
    pub bytes: usize,
    block_bytes: usize,
    /// The first is the built-in choice.
    pub algorithms: Vec<Algorithm>,
}

/// One algorithm's seconds for a call, in each round.
#[derive(Clone, Copy)]
pub struct Times([f64; ROUNDS]);

impl Times {
    pub fn new(mut seconds: [f64; ROUNDS]) -> Times {
        seconds.sort_by(f64::total_cmp);
        Times(seconds)
    }

    pub fn median(self) -> f64 {
        self.0[ROUNDS / 2]
    }

    /// Whether it is quicker by more than the noise. Noise only adds time, so the other's best round counts.
    pub fn beats(self, other: Times) -> bool {
        self.0[ROUNDS - 2] < other.0[0] && self.median() < (1.0 - LEAST_GAIN) * other.0[0]
    }

    /// Even without its slowest round.
    pub fn is_unsteady(self) -> bool {
        self.0[ROUNDS - 2] > 2.0 * self.0[0]
    }
}

impl Contest {
    /// One for each collective that has a choice here.
    pub fn all(built_in: &Tuning, shape: &Shape, bytes: usize) -> impl Iterator<Item = Contest> {
        Collective::ALL.iter().filter_map(move |&collective| {
            let question = Question { collective, ranks: shape.ranks, hosts: shape.hosts, bytes };
            let (ranks, float) = (shape.ranks as usize, size_of::<f32>());
            let block_bytes = match collective {
                Collective::Barrier => (bytes == SIZES[0]).then_some(0)?,
                Collective::ReduceScatter => {
                    Some(bytes / ranks / float * float).filter(|&bytes| bytes > 0)?
                }
                _ => bytes,
            };
            let usual = built_in
                .choose(if block_bytes == 0 { Question { bytes: 0, ..question } } else { question }, true);
            let suits = |&algorithm: &Algorithm| {
                let forced = Tuning { rows: vec![Row::always(collective, algorithm)], ..*built_in };
                algorithm != usual && forced.choose(question, true) == algorithm
            };
            let others = collective.algorithms().iter().copied().filter(suits);
            let algorithms = Vec::from_iter([usual].into_iter().chain(others));
            let (inputs, outputs) = blocks(collective, ROOT, ranks);
            let is_held = algorithms.len() > 1 && inputs.max(outputs) * block_bytes <= MOST_BUFFER_BYTES;
            is_held.then_some(Contest { collective, bytes, block_bytes, algorithms })
        })
    }

    /// Spends about `seconds` on each algorithm, and checks what each delivers.
    pub fn hold(&self, mpi: &Mpi, seconds: f64) -> Result<Vec<Times>> {
        let mut call = Call::new(mpi, self.collective, self.block_bytes)?;
        let name = |algorithm: &Algorithm| format!("{}:{}", self.collective.name(), algorithm.name());
        let names = Vec::from_iter(self.algorithms.iter().map(name));
        // Warming up takes about as long as one more round.
        let budget = (seconds / (ROUNDS + 1) as f64).max(1e-6);
        // The same for all, since a short turn escapes disturbances that a long one meets.
        let mut repetitions = u32::MAX;
        for name in &names {
            mpi.force_algorithms(name)?;
            repetitions = repetitions.min(timing::warm_up(mpi, &mut call, budget));
        }
        let mut entrants = vec![[0.0; ROUNDS]; names.len()];
        for round in 0..ROUNDS {
            for (name, times) in names.iter().zip(&mut entrants) {
                mpi.force_algorithms(name)?;
                times[round] = timing::measure(mpi, &mut call, Effort::Repetitions(repetitions)).seconds;
                if round == ROUNDS - 1 {
                    call.validate().with_context(|| format!("{name} gave a wrong result"))?;
                }
            }
        }
        // The ranks outside this group wait for it with nothing forced.
        mpi.force_algorithms("")?;
        Ok(entrants.into_iter().map(Times::new).collect())
    }
}
