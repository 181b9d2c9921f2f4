//! Follows a plan over any range of its bytes.
//!
//! Recursion only enters a piece that holds at most half of its parent's data, so it is under 64 deep
//! however deeply the datatype is nested. The one part of a list that may hold more is left for last,
//! and taken up by a loop.
//!
//! Every function here has the same contract: `user` is the origin that the node's offset counts from,
//! `packed` is where byte `from` of its data belongs, the range is not empty and lies within the node,
//! and both sides are valid for it.

use super::kernels::Cursor;
use super::node::{FEW_RUNS, Node, Part, Pieces};

/// An array of small structs is copied field by field, in tiles of about this much user memory, so that
/// each field finds its lines in the first-level cache.
const TILE_BYTES: usize = 4096;

/// With fewer copies than this to a tile, starting a loop for each field costs more than it saves.
const LEAST_TILE: usize = 8;

impl<const PACKING: bool> Cursor<PACKING> {
    unsafe fn range(mut self, mut node: &Node, mut from: usize, mut bytes: usize) {
        loop {
            self = self.moved(node.offset, 0);
            // SAFETY: each arm passes on the same range of the same node.
            let rest = unsafe {
                match node.pieces() {
                    None => return self.moved(from as isize, 0).run(bytes),
                    Some(Pieces::Strided { stride, body, .. }) => {
                        return self.strided(body, *stride, from, bytes);
                    }
                    Some(Pieces::Scattered { offsets, body }) => {
                        return self.scattered(body, offsets, from, bytes);
                    }
                    Some(Pieces::List(parts)) => self.list(parts, node.size, from, bytes),
                }
            };
            let Some(rest) = rest else { return };
            (self, node, from, bytes) = rest;
        }
    }

    /// Copies all but a part that holds most of the list's `size` bytes, and returns what is left of that.
    unsafe fn list(
        mut self,
        parts: &[Part],
        size: usize,
        from: usize,
        mut bytes: usize,
    ) -> Option<(Self, &Node, usize, usize)> {
        let first = if from == 0 { 0 } else { parts.partition_point(|part| part.start <= from) - 1 };
        let mut skip = from - parts[first].start;
        let mut largest = None;
        for Part { node, .. } in &parts[first..] {
            let taken = bytes.min(node.size - skip);
            if node.is_run() {
                // SAFETY: these bytes of the part are within the range.
                unsafe { self.moved(node.offset.wrapping_add_unsigned(skip), 0).run(taken) };
            } else if node.size > size / 2 {
                largest = Some((self, node, skip, taken));
            } else {
                // SAFETY: as above.
                unsafe { self.range(node, skip, taken) };
            }
            (self, skip, bytes) = (self.moved(0, taken), 0, bytes - taken);
            if bytes == 0 {
                break;
            }
        }
        largest
    }

    /// Copies the ragged ends of a range of copies of `body`, where copy `i` lies at `place(i)`.
    /// `whole(cursor, first, count)` gets the copies between them.
    #[inline(always)]
    unsafe fn copies(
        mut self,
        body: &Node,
        from: usize,
        mut bytes: usize,
        place: impl Fn(usize) -> isize,
        whole: impl FnOnce(Self, usize, usize),
    ) {
        let (mut first, skip) = if from == 0 { (0, 0) } else { (from / body.size, from % body.size) };
        if skip > 0 {
            let taken = bytes.min(body.size - skip);
            // SAFETY: the range starts with these bytes.
            unsafe { self.moved(place(first), 0).range(body, skip, taken) };
            (self, first, bytes) = (self.moved(0, taken), first + 1, bytes - taken);
        }
        let (count, tail) = (bytes / body.size, bytes % body.size);
        if count > 0 {
            whole(self, first, count);
        }
        if tail > 0 {
            // SAFETY: the range ends with these bytes.
            unsafe { self.moved(place(first + count), bytes - tail).range(body, 0, tail) };
        }
    }

    unsafe fn scattered(self, body: &Node, offsets: &[isize], from: usize, bytes: usize) {
        // SAFETY: `copies` hands over whole copies within the range.
        unsafe {
            self.copies(
                body,
                from,
                bytes,
                |i| offsets[i],
                |at, first, count| {
                    let offsets = &offsets[first..first + count];
                    if body.is_run() {
                        return at.moved(body.offset, 0).scattered_runs(body.size, offsets);
                    }
                    for (i, &offset) in offsets.iter().enumerate() {
                        at.moved(offset, i * body.size).range(body, 0, body.size);
                    }
                },
            );
        }
    }

    pub(super) unsafe fn strided(self, body: &Node, stride: isize, from: usize, bytes: usize) {
        let place = |i: usize| stride.wrapping_mul(i as isize);
        // SAFETY: `copies` hands over whole copies within the range.
        unsafe {
            self.copies(body, from, bytes, place, |at, first, count| {
                let at = at.moved(place(first), 0);
                if body.is_run() {
                    at.moved(body.offset, 0).strided_runs(body.size, count, stride, body.size);
                } else if body.runs() <= FEW_RUNS
                    && count >= LEAST_TILE
                    && body.size <= TILE_BYTES / LEAST_TILE
                {
                    at.field_by_field(body, count, stride);
                } else {
                    (0..count).for_each(|i| at.moved(place(i), i * body.size).range(body, 0, body.size));
                }
            });
        }
    }

    /// Copies `count` whole copies of a small `body` with one strided loop for each of its runs.
    unsafe fn field_by_field(self, body: &Node, count: usize, stride: isize) {
        let tile = (TILE_BYTES / stride.unsigned_abs().max(body.size)).max(LEAST_TILE);
        for first in (0..count).step_by(tile) {
            let mut at = self.moved(stride.wrapping_mul(first as isize), first * body.size);
            body.for_each_run(0, &mut |offset, size| {
                // SAFETY: this run of each copy in the tile is within the range.
                unsafe { at.moved(offset, 0).strided_runs(size, tile.min(count - first), stride, body.size) };
                at = at.moved(0, size);
            });
        }
    }
}
