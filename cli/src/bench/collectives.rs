//! Collective workloads, on all ranks.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use memmap2::MmapMut;

use super::data::{Contents, allocate};
use super::mpi::{Mpi, ROOT};
use super::timing::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    Barrier,
    Bcast,
    Reduce,
    Allreduce,
    ReduceScatter,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
}

impl Collective {
    pub fn reduces(self) -> bool {
        matches!(self, Self::Reduce | Self::Allreduce | Self::ReduceScatter)
    }

    /// How many blocks a rank puts in, and how many it gets out.
    pub fn blocks(self, rank: usize, size: usize) -> (usize, usize) {
        let at_root = usize::from(rank == ROOT);
        match self {
            Self::Barrier => (0, 0),
            Self::Bcast => (at_root, 1 - at_root),
            Self::Reduce => (1, at_root),
            Self::Allreduce => (1, 1),
            Self::ReduceScatter => (size, 1),
            Self::Gather => (1, at_root * size),
            Self::Scatter => (at_root * size, 1),
            Self::Allgather => (1, size),
            Self::Alltoall => (size, size),
        }
    }

    fn input(self, rank: usize, index: usize) -> Contents {
        if self.reduces() {
            Contents::Floats { first: rank, ranks: 1, index }
        } else {
            Contents::Bytes { sender: rank, index }
        }
    }

    fn output(self, rank: usize, size: usize, block: usize) -> Contents {
        match self {
            Self::Barrier | Self::Bcast => Contents::Bytes { sender: ROOT, index: 0 },
            Self::Reduce | Self::Allreduce => Contents::Floats { first: 0, ranks: size, index: 0 },
            Self::ReduceScatter => Contents::Floats { first: 0, ranks: size, index: rank },
            Self::Gather | Self::Allgather => Contents::Bytes { sender: block, index: 0 },
            Self::Scatter => Contents::Bytes { sender: ROOT, index: rank },
            Self::Alltoall => Contents::Bytes { sender: block, index: rank },
        }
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
        let (input_blocks, output_blocks) = collective.blocks(mpi.rank, mpi.size);
        let mut input = allocate(input_blocks * bytes)?;
        for (index, block) in input.chunks_mut(bytes.max(1)).enumerate() {
            collective.input(mpi.rank, index).fill(block);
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
        let expected = |index| collective.output(mpi.rank, mpi.size, index);
        for (index, block) in self.output.chunks_mut(block_bytes).enumerate() {
            expected(index).spoil(block);
        }
        self.call();
        self.output.chunks(block_bytes).enumerate().try_for_each(|(index, block)| {
            expected(index).check(block).with_context(|| format!("block {index} of the result"))
        })
    }
}
