//! Made-up neighbourhoods, each from a seed.

use fastrand::Rng;

/// One process's edges, by block.
pub(crate) struct Edges {
    pub destinations: Vec<Option<u32>>,
    /// The giver, and which of its blocks comes.
    pub sources: Vec<Option<(u32, u32)>>,
    pub is_grid: bool,
}

impl Edges {
    pub fn new(seed: u64, size: u32, rank: u32) -> Edges {
        if seed.is_multiple_of(2) { grid(seed, size, rank) } else { graph(seed, size, rank) }
    }
}

/// Of two dimensions, each periodic or not.
fn grid(seed: u64, size: u32, rank: u32) -> Edges {
    let mut random = Rng::with_seed(seed);
    let width = (1..=random.u32(1..=size)).rfind(|&width| size.is_multiple_of(width)).unwrap_or(1);
    let mut destinations = Vec::new();
    for (stride, length) in [(width, size / width), (1, width)] {
        let (is_periodic, here) = (random.bool(), rank / stride % length);
        for (there, wraps) in [(here + length - 1, here == 0), (here + 1, here + 1 == length)] {
            destinations
                .push((is_periodic || !wraps).then(|| rank - here * stride + there % length * stride));
        }
    }
    let sources = (0..).zip(&destinations).map(|(block, &peer)| Some((peer?, block ^ 1))).collect();
    Edges { destinations, sources, is_grid: true }
}

/// Directed, with loops and repeated edges.
fn graph(seed: u64, size: u32, rank: u32) -> Edges {
    let leaving = |from: u32| {
        let mut random = Rng::with_seed(seed ^ u64::from(from) << 32);
        (0..random.u32(..6)).map(move |block| (block, (from + random.u32(..4) * random.u32(..size)) % size))
    };
    let arriving =
        |from| leaving(from).filter(|&(_, to)| to == rank).map(move |(block, _)| Some((from, block)));
    let mut sources = Vec::from_iter((0..size).flat_map(arriving));
    sources.sort_by_key(|source| source.map(|(_, block)| block));
    Edges { destinations: leaving(rank).map(|(_, to)| Some(to)).collect(), sources, is_grid: false }
}
