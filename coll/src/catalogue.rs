//! The collectives that have several algorithms, and the names of both.

macro_rules! named {
    ($(#[$doc:meta])* $kind:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind { $($variant,)* }

        impl $kind {
            pub const ALL: &[$kind] = &[$($kind::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $($kind::$variant => $name,)* }
            }

            /// In any letter case.
            pub fn named(name: &str) -> Option<$kind> {
                $kind::ALL.iter().copied().find(|known| known.name().eq_ignore_ascii_case(name))
            }
        }
    };
}

named! {
    /// The others cannot choose, since no size is known to all their ranks, or have only one algorithm.
    Collective {
        Barrier = "barrier",
        Bcast = "bcast",
        Gather = "gather",
        Scatter = "scatter",
        Allgather = "allgather",
        Allgatherv = "allgatherv",
        Alltoall = "alltoall",
        Reduce = "reduce",
        Allreduce = "allreduce",
        ReduceScatter = "reduce_scatter",
    }
}

named! {
    Algorithm {
        Binomial = "binomial",
        Bruck = "bruck",
        Dissemination = "dissemination",
        Doubling = "doubling",
        Halving = "halving",
        Hierarchy = "hierarchy",
        Knomial = "knomial",
        Linear = "linear",
        Pairwise = "pairwise",
        Pipeline = "pipeline",
        Rabenseifner = "rabenseifner",
        Ring = "ring",
        ScatterAllgather = "scatter_allgather",
    }
}

impl Collective {
    /// The first suits every call.
    pub fn algorithms(self) -> &'static [Algorithm] {
        use Algorithm::*;
        match self {
            Collective::Barrier => &[Dissemination, Hierarchy],
            Collective::Bcast => &[Binomial, Knomial, Pipeline, ScatterAllgather, Hierarchy],
            Collective::Gather | Collective::Scatter => &[Binomial, Linear],
            Collective::Allgather => &[Bruck, Ring, Hierarchy],
            Collective::Allgatherv => &[Ring, Bruck],
            Collective::Alltoall => &[Pairwise, Bruck, Hierarchy],
            Collective::Reduce => &[Binomial, Pipeline, Rabenseifner, Hierarchy],
            Collective::Allreduce => &[Doubling, Rabenseifner, Ring, Hierarchy],
            Collective::ReduceScatter => &[Halving, Ring],
        }
    }

    pub fn reduces(self) -> bool {
        matches!(self, Collective::Reduce | Collective::Allreduce | Collective::ReduceScatter)
    }
}

impl Algorithm {
    /// Whether a reduction combines in rank order, by the one tree that its number of ranks has.
    pub fn keeps_the_tree(self) -> bool {
        !matches!(self, Algorithm::Ring | Algorithm::Hierarchy)
    }
}
