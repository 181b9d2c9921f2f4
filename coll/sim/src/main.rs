//! Prints what the model gives: the default table's rows between hosts, or the predictions in the docs.

use std::process::ExitCode;

use weft_coll::Tuning;
use weft_coll_sim::{Call, Kind, Spread, model};

const RANKS_PER_HOST: u32 = 128;
const RANKS: [u32; 4] = [256, 1024, 4096, 65536];

/// Each with the most ranks whose steps are few enough to follow.
const PREDICTED: [(Kind, usize, u32); 12] = [
    (Kind::Barrier, 0, 65536),
    (Kind::Bcast, 8, 65536),
    (Kind::Bcast, 4 << 20, 65536),
    (Kind::Reduce, 8, 65536),
    (Kind::Reduce, 64 << 10, 65536),
    (Kind::Allreduce, 8, 65536),
    (Kind::Allreduce, 64 << 10, 65536),
    (Kind::Allreduce, 4 << 20, 4096),
    (Kind::Allgather, 8, 4096),
    (Kind::Allgather, 4 << 10, 1024),
    (Kind::Alltoall, 8, 4096),
    (Kind::Alltoall, 4 << 10, 1024),
];

fn print_predictions() {
    println!("| collective | bytes |{}", String::from_iter(RANKS.map(|ranks| format!(" {ranks} ranks |"))));
    println!("|---|--:|{}", "--:|".repeat(RANKS.len()));
    for (kind, bytes, most_ranks) in PREDICTED {
        let cell = |ranks: u32| {
            if ranks > most_ranks {
                return " left out |".to_owned();
            }
            let (call, hosts) = (Call::new(kind, bytes), ranks / RANKS_PER_HOST);
            let job = model::job(ranks, hosts, Spread::Blocks, Tuning::default());
            let times = [model::time(&job, &call, f64::INFINITY), model::lower_bound(&call, ranks, hosts)];
            let [time, bound] = times.map(|time| format!("{:.*}", usize::from(time < 1e5), time / 1e3));
            format!(" {time} ({bound}) |")
        };
        println!(
            "| {} | {bytes} |{}",
            format!("{kind:?}").to_lowercase(),
            String::from_iter(RANKS.map(cell))
        );
    }
}

fn main() -> ExitCode {
    match std::env::args().nth(1).as_deref() {
        Some("rows") => model::rows::between_hosts().iter().for_each(|row| println!("{row}")),
        Some("predictions") => print_predictions(),
        _ => {
            eprintln!("usage: weft-coll-sim rows|predictions");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
