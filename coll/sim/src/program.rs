//! A process's way through its schedule.

use weft_coll::{Schedule, Shared, Step};

/// A ring of thousands of ranks would fill memory, so processes hold this many steps in all, and then plan again.
const HELD_STEPS: usize = 32 << 20;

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
    room: usize,
    length: usize,
    pub done: usize,
}

impl Cursor {
    pub fn new(steps: &[Step], processes: usize) -> Cursor {
        let room = (HELD_STEPS / processes).next_power_of_two();
        Cursor { held: steps[..steps.len().min(room)].to_vec(), room, length: steps.len(), done: 0 }
    }

    pub fn step(&self) -> Option<Step> {
        (self.done < self.length).then(|| self.held[self.done & (self.room - 1)])
    }

    pub fn advance(&mut self, plan_again: impl FnOnce() -> Program) {
        self.done += 1;
        if self.done & (self.room - 1) == 0 {
            self.held = plan_again().steps[self.done..self.length.min(self.done + self.room)].to_vec();
        }
    }
}
