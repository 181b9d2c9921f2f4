//! Plans the collectives that combine data.

use weft_coll::algorithms::{allreduce, reduce, reduce_scatter, scan};
use weft_coll::{Area, Collective, Elements, Operation, Root, Span};

use super::arguments::{Data, Planner, Side, listed_count, times};
use super::reuse::Call;
use crate::ops::Reducer;
use crate::{OpId, Result, TypeId, error};

/// What all reductions are given. A buffer that is `None` is `MPI_IN_PLACE`.
#[derive(Clone, Copy)]
pub struct Reduction {
    pub send: Option<*mut u8>,
    pub receive: Option<*mut u8>,
    pub datatype: TypeId,
    pub op: OpId,
}

#[inline(always)]
fn call_of(collective: Collective, root: Root, input: Span, operation: Operation) -> Call {
    Call {
        collective,
        root,
        bytes: (matches!(input.area, Area::Input(_)).then_some(0), input.bytes),
        operation: Some(operation),
    }
}

#[expect(clippy::missing_safety_doc, reason = "stated once, for the type")]
impl Planner<'_> {
    /// Binds the operation and the buffers, and returns the input and the operation. A buffer without a count is not
    /// significant here.
    #[inline]
    unsafe fn bind_reduction(
        &mut self,
        call: Reduction,
        sent: Option<i64>,
        received: Option<i64>,
    ) -> Result<(Span, Operation)> {
        let data = |address, count| Data { address, count, datatype: call.datatype };
        // SAFETY: the caller vouches for the buffers.
        let input = unsafe {
            if let Some(count) = sent.filter(|_| self.is_in_place(call.send, received.is_some())) {
                Span::output(self.bind(Side::Receive, data(call.receive, count))?)
            } else {
                let input = sent.map(|count| self.bind(Side::Send, data(call.send, count))).transpose()?;
                let output =
                    received.map(|count| self.bind(Side::Receive, data(call.receive, count))).transpose()?;
                self.check_apart(0)?;
                Span::input(input.or(output).unwrap_or(0))
            }
        };
        let reducer = self.engine.reducer(call.op, call.datatype)?;
        let elements = Elements::of(self.engine.datatype(call.datatype)?);
        let operation = match reducer {
            Reducer::Builtin(kernel) => {
                self.task.run.kernel = Some(kernel);
                Operation { element_bytes: elements.bytes(), commutes: true, is_plain: elements.are_dense() }
            }
            Reducer::User(reducer) => {
                self.task.reducer = Some(reducer);
                Operation {
                    element_bytes: elements.bytes(),
                    commutes: self.engine.op_commutes(call.op)?,
                    is_plain: false,
                }
            }
        };
        self.task.run.memory.elements = elements;
        Ok((input, operation))
    }

    pub unsafe fn reduce(&mut self, call: Reduction, count: i64, root: i32) -> Result<()> {
        let root = self.root(root)?;
        if root != Root::Beside {
            let (sent, received) =
                (root.serves_us().then_some(count), root.is_at(self.seat).then_some(count));
            // SAFETY: the caller vouches for the buffers.
            let (input, operation) = unsafe { self.bind_reduction(call, sent, received) }?;
            self.plan_once(call_of(Collective::Reduce, root, input, operation), |plan, scene| {
                reduce::plan(plan, scene, root, input, operation);
            });
        }
        Ok(())
    }

    pub unsafe fn allreduce(&mut self, call: Reduction, count: i64) -> Result<()> {
        // SAFETY: the caller vouches for the buffers.
        let (input, operation) = unsafe { self.bind_reduction(call, Some(count), Some(count)) }?;
        self.plan_once(call_of(Collective::Allreduce, Root::Here, input, operation), |plan, scene| {
            allreduce::plan(plan, scene, input, operation);
        });
        Ok(())
    }

    pub unsafe fn reduce_scatter_block(&mut self, call: Reduction, count: i64) -> Result<()> {
        // SAFETY: the caller vouches for the buffers.
        let (input, operation) =
            unsafe { self.bind_reduction(call, Some(times(count, self.seat.size)?), Some(count)) }?;
        let block = input.bytes / self.size();
        self.plan_once(call_of(Collective::ReduceScatter, Root::Here, input, operation), |plan, scene| {
            reduce_scatter::plan(plan, scene, input, |rank| rank as usize * block, operation);
        });
        Ok(())
    }

    /// There is a count for each rank of the local group.
    pub unsafe fn reduce_scatter(&mut self, call: Reduction, counts: &[i64]) -> Result<()> {
        let mut starts = vec![0i64];
        for (at, &count) in counts.iter().enumerate() {
            let end = starts[at].checked_add(listed_count(Side::Receive, at, count)?);
            starts.push(end.ok_or_else(|| error!(Count, "recvcounts add up to more than any buffer holds"))?);
        }
        let (all, own) = (starts[self.size()], counts[self.seat.rank as usize]);
        // SAFETY: the caller vouches for the buffers.
        let (input, operation) = unsafe { self.bind_reduction(call, Some(all), Some(own)) }?;
        let size = self.engine.datatype(call.datatype)?.size();
        let offset = |rank: u32| starts[rank as usize] as usize * size;
        self.plan(|plan, scene| reduce_scatter::plan(plan, scene, input, offset, operation));
        Ok(())
    }

    pub unsafe fn scan(&mut self, call: Reduction, count: i64) -> Result<()> {
        self.refuse_intercommunicator()?;
        // SAFETY: the caller vouches for the buffers.
        let (input, _) = unsafe { self.bind_reduction(call, Some(count), Some(count)) }?;
        scan::inclusive(&mut self.task.run.schedule, self.seat, input);
        Ok(())
    }

    pub unsafe fn exscan(&mut self, call: Reduction, count: i64) -> Result<()> {
        self.refuse_intercommunicator()?;
        let received = (self.seat.rank > 0 || call.send.is_none()).then_some(count);
        // SAFETY: the caller vouches for the buffers.
        let (input, _) = unsafe { self.bind_reduction(call, Some(count), received) }?;
        scan::exclusive(&mut self.task.run.schedule, self.seat, input);
        Ok(())
    }

    fn refuse_intercommunicator(&self) -> Result<()> {
        self.engine.intracomm(self.task.comm, "comm").map(drop)
    }
}
