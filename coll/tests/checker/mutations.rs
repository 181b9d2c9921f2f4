//! The checker must reject schedules that are broken, and for the right reason.

use weft_coll::tuning::Row;
use weft_coll::{Algorithm, Area, Collective, Operation, POST_BYTES, Peer, Place, Span, Step, Tuning};
use weft_coll_sim::{Call, Group, Job, Program, Spread, check};

struct Case {
    job: Job,
    call: Call,
    programs: Vec<Program>,
}

impl Case {
    /// An operation commutes only if the algorithm needs that.
    fn new(collective: Collective, algorithm: Algorithm, ranks: u32, hosts: u32, bytes: usize) -> Case {
        let tuning = Tuning::default().preferring([Row::always(collective, algorithm)]);
        let first = Group::new(ranks, hosts, Spread::Cyclic, |_| Place::default());
        let job = Job { first, second: None, has_boards: true, tuning };
        let commutes = !algorithm.keeps_the_tree();
        let operation = Operation { element_bytes: 8, commutes, is_plain: commutes };
        let call = Call { operation, ..Call::of(collective, bytes) };
        check::call(&job, &call).expect("it is right before it is damaged");
        Case { programs: job.processes().map(|process| call.plan(&job, process).into()).collect(), job, call }
    }

    /// The fault that the checker finds.
    fn damaged(&self, damage: impl FnOnce(&mut [Program])) -> Option<String> {
        let mut programs = self.programs.clone();
        damage(&mut programs);
        check::programs(&self.job, &self.call, &|process| programs[process as usize].clone()).err()
    }

    #[track_caller]
    fn rejects(&self, reason: &str, damage: impl FnOnce(&mut [Program])) {
        let fault = self.damaged(damage).expect("the damage went unnoticed");
        assert!(fault.contains(reason), "{fault}");
    }
}

/// Changes the steps of one process that fit a pattern.
macro_rules! alter {
    ($process:expr, $pattern:pat => $change:expr) => {
        |programs: &mut [Program]| {
            for step in &mut programs[$process].steps {
                if let $pattern = step {
                    $change;
                }
            }
        }
    };
}

fn doubling(ranks: u32) -> Case {
    Case::new(Collective::Allreduce, Algorithm::Doubling, ranks, ranks, 64)
}

fn slices() -> Case {
    Case::new(Collective::Allreduce, Algorithm::Hierarchy, 4, 1, 8 * POST_BYTES)
}

#[test]
fn no_step_of_any_algorithm_can_be_dropped_but_a_wait() {
    for &collective in Collective::ALL {
        for &algorithm in collective.algorithms() {
            let case = Case::new(collective, algorithm, 7, 2, 4096);
            for (process, program) in case.programs.iter().enumerate() {
                for (nth, step) in program.steps.iter().enumerate().filter(|(_, step)| **step != Step::Wait) {
                    let fault = case.damaged(|programs| _ = programs[process].steps.remove(nth));
                    // An allgather by hosts copies a rank's own block back to where it is already.
                    let is_idle = collective == Collective::Allgather
                        && matches!(step, Step::Copy { data, into } if data.area == Area::Scratch(0) && into.offset == process * 4096);
                    assert!(
                        fault.is_some()
                            || is_idle
                            || matches!(step, Step::Copy { into, .. } if into.bytes == 0),
                        "{collective:?} by {algorithm:?}: {process} needs no {step:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn broken_messages_are_rejected() {
    let case = doubling(4);
    case.rejects("deadlock", alter!(1, Step::Send { to, .. } => *to = Peer::Local(2)));
    case.rejects("no such peer", alter!(1, Step::Send { to, .. } => *to = Peer::Remote(0)));
    case.rejects("lengths differ", alter!(1, Step::Send { data, .. } => data.bytes -= 8));
    case.rejects("outside its area", alter!(1, Step::Send { data, .. } => data.offset += 8));
    case.rejects("writes an input", alter!(1, Step::Receive { into, .. } => into.area = Area::Input(0)));
    case.rejects("a pending receive", |programs| programs[1].steps.retain(|step| *step != Step::Wait));

    // Buffering would hide these two.
    let (peer, data, spare) =
        (|process: usize| Peer::Local(1 - process as u32), Span::input(64), Span::output(64));
    doubling(2).rejects("deadlock", |programs| {
        for (process, program) in programs.iter_mut().enumerate() {
            let (to, from) = (peer(process), peer(process));
            program.steps =
                vec![Step::Send { to, data }, Step::Wait, Step::Receive { from, into: spare }, Step::Wait];
        }
    });
    doubling(2).rejects("a pending send", |programs| {
        let copy = Step::Copy { data, into: spare };
        programs[0].steps = vec![copy, Step::Send { to: peer(0), data: spare }, copy];
    });
}

#[test]
fn wrong_results_are_rejected() {
    // Rank 0 takes its partner's operand first, so it also gets other bits than its partner.
    let swap_operands = |programs: &mut [Program]| {
        let (data, sum, inbox) =
            (Span::input(64), Span::output(64), Span { area: Area::Scratch(0), ..Span::input(64) });
        let (to, from) = (Peer::Local(1), Peer::Local(1));
        programs[0].scratch_bytes = vec![64];
        programs[0].steps = vec![
            Step::Send { to, data },
            Step::Receive { from, into: inbox },
            Step::Wait,
            Step::Copy { data, into: sum },
            Step::Reduce { left: inbox, right: sum },
        ];
    };
    let mut case = doubling(2);
    case.rejects("out of rank order", swap_operands);
    case.call.operation.commutes = true;
    case.rejects("another tree", swap_operands);
    case.rejects("exactly once", |programs| {
        programs[1].steps.push(Step::Reduce { left: Span::input(64), right: Span::output(64) })
    });
    case.rejects(
        "cuts an element",
        alter!(0, Step::Reduce { left, right } => (left.bytes, right.bytes) = (60, 60)),
    );
    Case::new(Collective::Alltoall, Algorithm::Pairwise, 3, 3, 8)
        .rejects("wrong part", alter!(0, Step::Send { data, .. } => data.offset = 0));
    Case::new(Collective::Barrier, Algorithm::Dissemination, 4, 4, 0)
        .rejects("can leave the barrier", |programs| programs.iter_mut().for_each(|it| it.steps.truncate(3)));
}

#[test]
fn broken_use_of_boards_is_rejected() {
    let case = slices();
    case.rejects("hole", alter!(1, Step::Post { data, hole, .. } => *hole = (0, data.bytes as u32)));
    case.rejects("too long", alter!(1, Step::Post { data, .. } => data.bytes = POST_BYTES + 8));
    case.rejects("do not rise", alter!(1, Step::Post { beat, .. } => *beat = 0));
    case.rejects("not announced", alter!(1, Step::Post { beat, .. } => *beat += 1000));
    case.rejects("has passed", alter!(1, Step::Combine { left, .. } => left.next_beat = left.beat + 1));
    case.rejects("different elements", alter!(1, Step::Combine { left, .. } => left.offset = 3 << 14));
    case.rejects("disagree about boards", |programs| {
        programs[1].shared.iter_mut().for_each(|it| it.beats += 1)
    });
    case.rejects("disagree about boards", |programs| programs[1].wants_boards = false);

    // Everybody posts all its blocks before it reads any: too far ahead.
    Case::new(Collective::Allgather, Algorithm::Hierarchy, 2, 1, 9 * POST_BYTES).rejects(
        "deadlock",
        |programs| {
            programs.iter_mut().for_each(|it| it.steps.sort_by_key(|step| matches!(step, Step::Fetch { .. })))
        },
    );
}
