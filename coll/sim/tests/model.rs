//! The model's arithmetic, and the default table against the model.

use weft_coll::tuning::Row;
use weft_coll::{Algorithm, Collective, Question, Tuning};
use weft_coll_sim::model::{self, rows};
use weft_coll_sim::{Call, Spread};

/// Between the points of the grid that the rows were made on, they may be further from the best than on it.
const MOST_SLOWDOWN: f64 = 2.0;

fn time(collective: Collective, algorithm: Algorithm, ranks: u32, hosts: u32, bytes: usize) -> f64 {
    let tuning = Tuning::default().preferring([Row::always(collective, algorithm)]);
    model::time(
        &model::job(ranks, hosts, Spread::Blocks, tuning),
        &Call::of(collective, bytes),
        f64::INFINITY,
    )
}

#[test]
fn simple_schedules_take_what_the_parameters_add_up_to() {
    let (crossing, long) = (200.0 + 1000.0 + 200.0, 1_000_000);
    assert_eq!(time(Collective::Barrier, Algorithm::Dissemination, 8, 8, 0), 3.0 * (crossing + 10.0));
    assert_eq!(time(Collective::Bcast, Algorithm::Hierarchy, 2, 1, 0), 30.0 + 100.0 + 30.0);
    assert_eq!(time(Collective::Bcast, Algorithm::Binomial, 2, 2, long), crossing + 2000.0 + 40_000.0);
}

#[test]
fn nothing_beats_the_lower_bound() {
    for &collective in Collective::ALL {
        for &algorithm in collective.algorithms() {
            for (ranks, hosts, bytes) in
                [(2, 2, 8), (2, 2, 1 << 20), (24, 3, 8), (24, 3, 1 << 18), (16, 16, 1 << 18)]
            {
                let bound = model::lower_bound(&Call::of(collective, bytes), ranks, hosts);
                assert!(
                    time(collective, algorithm, ranks, hosts, bytes) >= bound,
                    "{collective:?} by {algorithm:?}"
                );
            }
        }
    }
}

#[test]
fn the_default_table_is_near_the_models_best() {
    let (tuning, mut poor) = (Tuning::default(), Vec::new());
    for &collective in Collective::ALL {
        for (ranks, hosts) in [(2, 2), (4, 2), (5, 5), (16, 2), (16, 16), (32, 4), (48, 12), (40, 40)] {
            for bytes in [8, 200, 5000, 80_000, 1_200_000] {
                let question = Question { collective, ranks, hosts, bytes };
                let mut times = rows::times(question, &tuning);
                for commutes in [true, false] {
                    times.retain(|(algorithm, _)| {
                        commutes || !collective.reduces() || algorithm.keeps_the_tree()
                    });
                    let best = times.iter().map(|&(_, time)| time).fold(f64::INFINITY, f64::min);
                    let chosen = tuning.choose(question, commutes);
                    if !times
                        .iter()
                        .any(|&(algorithm, time)| algorithm == chosen && time <= MOST_SLOWDOWN * best)
                    {
                        poor.push(format!("{question:?} takes {chosen:?} of {times:?}"));
                    }
                }
            }
        }
    }
    assert!(poor.is_empty(), "make the rows again, as docs/collective-model.md says:\n{}", poor.join("\n"));
}
