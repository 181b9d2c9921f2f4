//! Collective workloads, on all ranks.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use memmap2::MmapMut;
use weft_coll::Collective;

use super::data::{Contents, allocate};
use super::mpi::{Mpi, ROOT};
use super::timing::Workload;

/// How many blocks a rank puts in, and how many it gets out.
pub fn blocks(collective: Collective, rank: usize, size: usize) -> (usize, usize) {
    let at_root = usize::from(rank == ROOT);
    match collective {
        Collective::Barrier => (0, 0),
        Collective::Bcast => (at_root, 1 - at_root),
        Collective::Reduce => (1, at_root),
        Collective::Allreduce => (1, 1),
        Collective::ReduceScatter => (size, 1),
        Collective::Gather => (1, at_root * size),
        Collective::Scatter => (at_root * size, 1),
        Collective::Allgather | Collective::Allgatherv => (1, size),
        Collective::Alltoall => (size, size),
    }
}

fn input_of(collective: Collective, rank: usize, index: usize) -> Contents {
    if collective.reduces() {
        Contents::Floats { first: rank, ranks: 1, index }
    } else {
        Contents::Bytes { sender: rank, index }
    }
}

fn output_of(collective: Collective, rank: usize, size: usize, block: usize) -> Contents {
    match collective {
        Collective::Barrier | Collective::Bcast => Contents::Bytes { sender: ROOT, index: 0 },
        Collective::Reduce | Collective::Allreduce => Contents::Floats { first: 0, ranks: size, index: 0 },
        Collective::ReduceScatter => Contents::Floats { first: 0, ranks: size, index: rank },
        Collective::Gather | Collective::Allgather | Collective::Allgatherv => {
            Contents::Bytes { sender: block, index: 0 }
        }
        Collective::Scatter => Contents::Bytes { sender: ROOT, index: rank },
        Collective::Alltoall => Contents::Bytes { sender: block, index: rank },
    }
}

pub struct Call<'a> {
    mpi: &'a Mpi,
    collective: Collective,
    bytes: usize,
    input: MmapMut,
    output: MmapMut,
}

impl<'a> Call<'a> {
    pub fn new(mpi: &'a Mpi, collective: Collective, bytes: usize) -> Result<Self> {
        let (input_blocks, output_blocks) = blocks(collective, mpi.rank, mpi.size);
        let mut input = allocate(input_blocks * bytes)?;
        for (index, block) in input.chunks_mut(bytes.max(1)).enumerate() {
            input_of(collective, mpi.rank, index).fill(block);
        }
        Ok(Self { mpi, collective, bytes, input, output: allocate(output_blocks * bytes)? })
    }

    fn call(&mut self) {
        self.mpi.collective(self.collective, self.bytes, &self.input, &mut self.output);
    }
}

impl Workload for Call<'_> {
    fn time(&mut self, repetitions: u32) -> Option<Duration> {
        let mut inside = Duration::ZERO;
        for _ in 0..repetitions {
            let start = Instant::now();
            self.call();
            inside += start.elapsed();
            // Otherwise a root would run ahead, and calls would overlap.
            self.mpi.barrier();
        }
        Some(inside)
    }

    fn validate(&mut self) -> Result<()> {
        let (collective, mpi, block_bytes) = (self.collective, self.mpi, self.bytes.max(1));
        let expected = |index| output_of(collective, mpi.rank, mpi.size, index);
        for (index, block) in self.output.chunks_mut(block_bytes).enumerate() {
            expected(index).spoil(block);
        }
        self.call();
        self.output.chunks(block_bytes).enumerate().try_for_each(|(index, block)| {
            expected(index).check(block).with_context(|| format!("block {index} of the result"))
        })
    }
}
