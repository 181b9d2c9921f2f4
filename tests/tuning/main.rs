//! The choice of collective algorithms, as users make it: settings, tables, `weft tune`, and the counters.

mod reproducibility;
mod settings;
mod tune;

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use weft_coll::Collective;
use weft_tests::{Run, compile, mpiexec, source};

static PATHS: LazyLock<PathBuf> = LazyLock::new(|| compile(&source("tests/tuning/paths.c")));
static COLLECTIVES: LazyLock<PathBuf> = LazyLock::new(|| compile(&source("tests/c/collectives.c")));

/// Values of `WEFT_ALGORITHM` that between them force every algorithm of every collective.
fn forcings() -> impl Iterator<Item = String> {
    let most = Collective::ALL.iter().map(|collective| collective.algorithms().len()).max().unwrap();
    (0..most).map(|nth| {
        let item = |collective: &Collective| {
            let algorithms = collective.algorithms();
            format!("{}:{}", collective.name(), algorithms[nth % algorithms.len()].name())
        };
        Vec::from_iter(Collective::ALL.iter().map(item)).join(",")
    })
}

/// What a job appends to `WEFT_STATISTICS`.
struct Statistics(String);

impl Statistics {
    fn of(job: Run) -> Statistics {
        let file = tempfile::NamedTempFile::new().unwrap();
        job.env("WEFT_STATISTICS", file.path()).run().success();
        Statistics(fs::read_to_string(file).unwrap())
    }

    /// From each rank that has the counter.
    fn each(&self, counter: &str) -> Vec<u64> {
        let fields = self.0.split_whitespace().filter_map(|field| field.split_once('='));
        fields.filter(|(name, _)| *name == counter).map(|(_, value)| value.parse().unwrap()).collect()
    }
}

#[test]
fn every_algorithm_passes_the_test_of_all_collectives() {
    for forced in forcings() {
        let job = mpiexec(6).arg(&*COLLECTIVES).env("WEFT_ALGORITHM", forced);
        assert_eq!(job.run().success().stdout, "ok\n");
    }
}

#[test]
fn counters_show_which_paths_carried_data() {
    let job = |settings| Statistics::of(mpiexec(4).arg(&*PATHS).arg("10").settings(settings));
    let flat = job("WEFT_ALGORITHM=allreduce:doubling WEFT_VIRTUAL_HOSTS=2 WEFT_TRANSPORT=shm,ofi:tcp");
    assert_eq!(flat.each("shm.bytes"), [40_000; 4]);
    assert_eq!(flat.each("ofi:tcp.bytes"), [40_000; 4]);
    assert_eq!(flat.each("board.posts"), [0; 4]);
    assert!(flat.each("ofi:tcp.frames").iter().all(|&frames| frames >= 10), "{}", flat.0);

    let within = job("WEFT_ALGORITHM=allreduce:hierarchy");
    assert_eq!((within.each("board.levels"), within.each("ofi:tcp.frames")), (vec![1; 4], vec![]));
    assert!(!within.each("board.posts").contains(&0), "{}", within.0);
}

#[test]
fn caches_and_numa_nodes_make_levels() {
    let hierarchy = ["barrier", "bcast", "allgather", "alltoall", "reduce", "allreduce"];
    let forced = hierarchy.map(|collective| format!("{collective}:hierarchy")).join(",");
    for (hosts, binding, levels) in [("1", "core", 3), ("2", "core", 2), ("1", "none", 1)] {
        let job = mpiexec(8).args(["--bind-to", binding]).arg(&*COLLECTIVES).env("WEFT_ALGORITHM", &forced);
        let job = job.env("HWLOC_SYNTHETIC", "package:2 [numa] l3:2 core:2 pu:1");
        let statistics = Statistics::of(job.env("WEFT_VIRTUAL_HOSTS", hosts));
        assert_eq!(statistics.each("board.levels"), [levels; 8]);
        assert!(!statistics.each("board.posts").contains(&0), "{}", statistics.0);
    }
}
