//! What choosing an algorithm gets, judged from schedules alone.

use weft_coll::{Algorithm, Collective, Schedule, Seat, Step};

use crate::way::Way;

fn schedule(way: &Way, rank: u32, size: u32, block: usize) -> Schedule {
    let mut plan = Schedule::default();
    way.plan(&mut plan, Seat { rank, size, remote_size: None }, 0, block);
    plan
}

#[test]
fn no_algorithm_stands_in_for_another() {
    for &collective in Collective::ALL {
        let ways = Vec::from_iter(Way::all(collective));
        for (nth, one) in ways.iter().enumerate() {
            for other in &ways[..nth] {
                let differs = |rank| schedule(one, rank, 13, 64) != schedule(other, rank, 13, 64);
                assert!((0..13).any(differs), "{one} is {other}");
            }
        }
    }
}

#[test]
fn steps_and_requests_are_bounded() {
    const SIZE: u32 = 3000;
    for way in Collective::ALL.iter().copied().flat_map(Way::all) {
        for rank in [0, 1, SIZE / 2] {
            let plan = schedule(&way, rank, SIZE, 1 << 20);
            let is_message = |step: &&Step| matches!(step, Step::Send { .. } | Step::Receive { .. });
            let rounds = plan.steps().split(|step| *step == Step::Wait);
            assert!(rounds.map(|round| round.iter().filter(is_message).count()).max() <= Some(64), "{way}");
            assert!(plan.steps().len() <= 7 * SIZE as usize, "{way}");
        }
    }
}

#[test]
fn a_ring_allreduce_needs_no_copy_and_no_scratch() {
    let way = Way::all(Collective::Allreduce).find(|way| way.algorithm == Algorithm::Ring).unwrap();
    for (rank, size) in [(0, 2), (1, 2), (3, 5)] {
        let plan = schedule(&way, rank, size, 2 << 20);
        assert_eq!(plan.scratch_bytes(), []);
        assert!(!plan.steps().iter().any(|step| matches!(step, Step::Copy { .. })));
    }
}
