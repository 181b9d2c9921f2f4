//! A process's way through its schedule.

use weft_coll::{Schedule, Shared, Step};

/// A ring of thousands of ranks would fill memory, so each process holds this many steps and then plans again.
const HELD_STEPS: usize = 4096;

/// A schedule that a test can damage.
#[derive(Clone)]
pub struct Program {
    pub steps: Vec<Step>,
    pub scratch_bytes: Vec<usize>,
    pub shared: Option<Shared>,
    pub wants_boards: bool,
}

impl From<Schedule> for Program {
    /// Spells out the wait at the end.
    fn from(schedule: Schedule) -> Program {
        Program {
            steps: [schedule.steps(), &[Step::Wait]].concat(),
            scratch_bytes: schedule.scratch_bytes().to_vec(),
            shared: schedule.shared(),
            wants_boards: schedule.wants_boards(),
        }
    }
}

pub(crate) struct Cursor {
    held: Vec<Step>,
    length: usize,
    pub done: usize,
}

impl Cursor {
    pub fn new(steps: &[Step]) -> Cursor {
        Cursor { held: steps[..steps.len().min(HELD_STEPS)].to_vec(), length: steps.len(), done: 0 }
    }

    pub fn step(&self) -> Option<Step> {
        (self.done < self.length).then(|| self.held[self.done % HELD_STEPS])
    }

    pub fn advance(&mut self, plan_again: impl FnOnce() -> Program) {
        self.done += 1;
        if self.done.is_multiple_of(HELD_STEPS) {
            self.held = Cursor::new(&plan_again().steps[self.done..]).held;
        }
    }
}
