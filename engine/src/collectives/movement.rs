//! Plans the collectives that only move data.

use weft_coll::Root;
use weft_coll::algorithms::{allgather, alltoall, barrier, bcast, gather, scatter};

use super::arguments::{Data, Pieces, Planner, Side, Sizes};
use crate::Result;

#[expect(clippy::missing_safety_doc, reason = "stated once, for the type")]
impl Planner<'_> {
    pub fn barrier(&mut self) -> Result<()> {
        barrier::plan(&mut self.task.run.schedule, self.seat);
        Ok(())
    }

    pub unsafe fn bcast(&mut self, data: Data, root: i32) -> Result<()> {
        let root = self.root(root)?;
        if root != Root::Beside {
            // SAFETY: the caller vouches for the buffer.
            let bytes = unsafe { self.bind(Side::Receive, data) }?;
            bcast::plan(&mut self.task.run.schedule, self.seat, root, bytes);
        }
        Ok(())
    }

    pub unsafe fn gather(&mut self, own: Data, all: Pieces, root: i32) -> Result<()> {
        let root = self.root(root)?;
        // SAFETY: the caller vouches for the buffers.
        let (own, all) = unsafe { self.bind_rooted(root, (Side::Send, own), (Side::Receive, all)) }?;
        gather::plan(&mut self.task.run.schedule, self.seat, root, own, all.blocks());
        Ok(())
    }

    pub unsafe fn scatter(&mut self, all: Pieces, own: Data, root: i32) -> Result<()> {
        let root = self.root(root)?;
        // SAFETY: the caller vouches for the buffers.
        let (own, all) = unsafe { self.bind_rooted(root, (Side::Receive, own), (Side::Send, all)) }?;
        scatter::plan(&mut self.task.run.schedule, self.seat, root, all.blocks(), own);
        Ok(())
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
        // Rank 0 would only copy its block onto itself.
        if is_root && self.seat.rank != 0 {
            self.check_apart(0)?;
        }
        Ok(bound)
    }

    pub unsafe fn allgather(&mut self, own: Data, all: Pieces) -> Result<()> {
        // SAFETY: the caller vouches for the buffers.
        let (own, all) = unsafe {
            let own = (!self.is_in_place(own.address, true)).then(|| self.bind(Side::Send, own));
            (own.transpose()?, self.bind_pieces(Side::Receive, all)?)
        };
        allgather::plan(&mut self.task.run.schedule, self.seat, own, all.blocks());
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
        alltoall::plan(
            &mut self.task.run.schedule,
            self.seat,
            input.as_ref().map(Sizes::blocks),
            output.blocks(),
        );
        Ok(())
    }
}
