//! The symbolic checker. Expressions are compared by hashes of 64 bits.

mod buffers;
mod machine;
mod meaning;
mod store;

use machine::Process;
use store::{Term, address, offset_of};

use crate::{Call, Job, Kind, Program};

/// A process's result of a reduction, as the length and hashed expression tree of each stretch.
pub type Trees = Vec<(usize, u64)>;

/// Proves that the call's schedules finish and do what the standard says, or names the first fault.
pub fn call(job: &Job, call: &Call) -> Result<Vec<Trees>, String> {
    programs(job, call, &|process| call.plan(job, process).into())
}

/// The same for any programs that claim to perform the call.
pub fn programs(job: &Job, call: &Call, plan: &dyn Fn(u32) -> Program) -> Result<Vec<Trees>, String> {
    let processes = job.processes().zip(machine::run(job, call, plan)?);
    let judged =
        processes.map(|(me, it)| judge(job, call, me, it).map_err(|fault| format!("process {me} {fault}")));
    let trees = judged.collect::<Result<Vec<_>, _>>()?;
    let differs = |&me: &u32| trees[me as usize] != trees[job.locals(me).start as usize];
    match job.processes().find(differs).filter(|_| call.kind == Kind::Allreduce) {
        Some(me) => Err(format!("process {me} has another tree than the first of its group")),
        None => Ok(trees),
    }
}

fn judge(job: &Job, call: &Call, me: u32, process: Process) -> Result<Trees, String> {
    let is_unheard = |&other: &u32| process.entered[other as usize / 64] >> (other % 64) & 1 == 0;
    if !process.entered.is_empty()
        && let Some(late) = job.peers(me).find(is_unheard)
    {
        return Err(format!("can leave the barrier before {late} enters"));
    }
    let mut trees = Trees::new();
    for due in meaning::of(job, call, me).dues {
        let (span, mut origin) = (due.span, address(due.origin));
        let bag = due.givers.clone().map(|giver| Term::leaf(giver).bag).fold(0, u64::wrapping_add);
        for stretch in process.buffers.read(span).map_err(|_| format!("leaves part of {span:?} unwritten"))? {
            // A reduction's operands may come from inputs and outputs alike.
            let found = if call.kind.reduces() { offset_of(stretch.origin) } else { stretch.origin };
            if stretch.term.bag != bag {
                return Err(format!("does not have each of {:?} exactly once in {span:?}", due.givers));
            } else if found != origin {
                return Err(format!("has the wrong part of its givers' data in {span:?}"));
            } else if !stretch.term.is_in_order() && (!call.operation.commutes || job.tuning.is_reproducible)
            {
                return Err(format!("has operands out of rank order in {span:?}"));
            }
            origin += stretch.bytes;
            match trees.last_mut() {
                Some((bytes, tree)) if *tree == stretch.term.tree => *bytes += stretch.bytes,
                _ if call.kind.reduces() => trees.push((stretch.bytes, stretch.term.tree)),
                _ => {}
            }
        }
    }
    Ok(trees)
}
