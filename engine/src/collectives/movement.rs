//! Plans the collectives that only move data.

use weft_coll::algorithms::{allgather, alltoall, barrier, bcast, gather, scatter};
use weft_coll::{Collective, Region, Root, Scene, Schedule};

use super::arguments::{Data, Pieces, Planner, Side, Sizes};
use super::reuse::Call;
use crate::{Result, error};

#[inline(always)]
fn call(collective: Collective, root: Root, bytes: (Option<usize>, usize)) -> Call {
    Call { collective, root, bytes, operation: None }
}

#[expect(clippy::missing_safety_doc, reason = "stated once, for the type")]
impl Planner<'_> {
    pub fn barrier(&mut self) -> Result<()> {
        self.plan_once(call(Collective::Barrier, Root::Here, (None, 0)), barrier::plan);
        Ok(())
    }

    pub unsafe fn bcast(&mut self, data: Data, root: i32) -> Result<()> {
        let root = self.root(root)?;
        if root != Root::Beside {
            // SAFETY: the caller vouches for the buffer.
            let bytes = unsafe { self.bind(Side::Receive, data) }?;
            self.plan_once(call(Collective::Bcast, root, (None, bytes)), |plan, scene| {
                bcast::plan(plan, scene, root, bytes)
            });
        }
        Ok(())
    }

    pub unsafe fn gather(&mut self, own: Data, all: Pieces, root: i32) -> Result<()> {
        let root = self.root(root)?;
        // SAFETY: the caller vouches for the buffers.
        let (own, all) = unsafe { self.bind_rooted(root, (Side::Send, own), (Side::Receive, all)) }?;
        self.plan_blocks(Collective::Gather, root, own, &all, |plan, scene| {
            gather::plan(plan, scene, root, own, all.blocks())
        });
        Ok(())
    }

    pub unsafe fn scatter(&mut self, all: Pieces, own: Data, root: i32) -> Result<()> {
        let root = self.root(root)?;
        // SAFETY: the caller vouches for the buffers.
        let (own, all) = unsafe { self.bind_rooted(root, (Side::Receive, own), (Side::Send, all)) }?;
        self.plan_blocks(Collective::Scatter, root, own, &all, |plan, scene| {
            scatter::plan(plan, scene, root, all.blocks(), own)
        });
        Ok(())
    }

    /// A list of sizes is no part of a key, so calls that have one are planned each time.
    #[inline(always)]
    fn plan_blocks(
        &mut self,
        collective: Collective,
        root: Root,
        own: Option<usize>,
        all: &Sizes,
        steps: impl FnOnce(&mut Schedule, Scene),
    ) {
        match all.even() {
            Some(block) => self.plan_once(call(collective, root, (own, block)), steps),
            None => self.plan(steps),
        }
    }

    /// Binds our own block and the root's buffer, as far as they are significant here.
    unsafe fn bind_rooted(
        &mut self,
        root: Root,
        (own_side, own): (Side, Data),
        (root_side, all): (Side, Pieces),
    ) -> Result<(Option<usize>, Sizes)> {
        let is_root = root.is_at(self.seat);
        let has_block = root.serves_us() && !self.is_in_place(own.address, is_root);
        // SAFETY: the caller vouches for the buffers.
        let bound = unsafe {
            let own = has_block.then(|| self.bind(own_side, own)).transpose()?;
            (own, if is_root { self.bind_pieces(root_side, all)? } else { Sizes::unknown(all) })
        };
        if is_root {
            self.check_own_block_apart(own_side, &bound.1)?;
        }
        Ok(bound)
    }

    /// Refuses a block of our own that lies at the start of the buffer for `all`, or at its place there.
    #[inline]
    fn check_own_block_apart(&self, own_side: Side, all: &Sizes) -> Result<()> {
        self.check_apart(0)?;
        let (memory, rank) = (&self.task.run.memory, self.seat.rank as usize);
        let (own, blocks) = match own_side {
            Side::Send => (&memory.inputs, &memory.outputs),
            Side::Receive => (&memory.outputs, &memory.inputs),
        };
        let (area, offset) = all.even().map_or((rank, 0), |bytes| (0, rank * bytes));
        let start = |region: Option<&Region>| region.filter(|it| !it.data.is_empty())?.data.as_contiguous();
        if !self.seat.is_inter()
            && let Some((own, blocks)) = start(own.first()).zip(start(blocks.get(area)))
            && own == blocks.wrapping_add(offset)
        {
            return Err(error!(
                Buffer,
                "sendbuf and recvbuf share this rank's block; use MPI_IN_PLACE for it"
            ));
        }
        Ok(())
    }

    pub unsafe fn allgather(&mut self, own: Data, all: Pieces) -> Result<()> {
        // SAFETY: the caller vouches for the buffers.
        let (own, all) = unsafe {
            let own = (!self.is_in_place(own.address, true)).then(|| self.bind(Side::Send, own));
            (own.transpose()?, self.bind_pieces(Side::Receive, all)?)
        };
        self.check_own_block_apart(Side::Send, &all)?;
        self.plan_blocks(Collective::Allgather, Root::Here, own, &all, |plan, scene| {
            allgather::plan(plan, scene, own, all.blocks())
        });
        Ok(())
    }

    pub unsafe fn alltoall(&mut self, send: Pieces, receive: Pieces) -> Result<()> {
        // SAFETY: the caller vouches for the buffers.
        let (input, output) = unsafe {
            let input = (!self.is_in_place(send.address(), true)).then(|| self.bind_pieces(Side::Send, send));
            (input.transpose()?, self.bind_pieces(Side::Receive, receive)?)
        };
        match &output {
            Sizes::Even(_) => self.check_apart(0)?,
            Sizes::Uneven(sizes) => (0..sizes.len())
                .filter(|&peer| self.seat.is_inter() || peer != self.seat.rank as usize)
                .try_for_each(|peer| self.check_apart(peer))?,
        }
        self.plan_blocks(
            Collective::Alltoall,
            Root::Here,
            input.as_ref().and_then(Sizes::even),
            &output,
            |plan, scene| {
                alltoall::plan(plan, scene, input.as_ref().map(Sizes::blocks), output.blocks());
            },
        );
        Ok(())
    }
}
