//! Counting and visiting the scalars of a type map.

use std::slice;

use crate::Datatype;
use crate::datatype::Block;

impl Datatype {
    /// How many whole copies make `bytes`, or `None` if they end inside one (`MPI_Get_count`).
    #[inline]
    pub fn count_in(&self, bytes: usize) -> Option<usize> {
        match self.size() {
            0 => (bytes == 0).then_some(0),
            size => bytes.is_multiple_of(size).then(|| bytes / size),
        }
    }

    /// How many scalars make `bytes`, or `None` if they end inside one (`MPI_Get_elements`).
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        self.remeasure(bytes, Self::size, Self::elements)
    }

    /// The bytes in the first `elements` scalars of an array of this type, or `None` if there cannot be
    /// so many (`MPI_Status_set_elements`).
    pub fn bytes_of_elements(&self, elements: usize) -> Option<usize> {
        self.remeasure(elements, Self::elements, Self::size).filter(|&bytes| isize::try_from(bytes).is_ok())
    }

    /// Takes the start of an array of this type that is `amount` long by one measure, and gives its
    /// length by another.
    fn remeasure(
        &self,
        mut amount: usize,
        from: fn(&Self) -> usize,
        to: fn(&Self) -> usize,
    ) -> Option<usize> {
        let (mut datatype, mut total) = (self, 0usize);
        while amount > 0 {
            total = total.checked_add(amount.checked_div(from(datatype))?.checked_mul(to(datatype))?)?;
            amount %= from(datatype);
            if amount == 0 {
                break;
            }
            let mut blocks = datatype.blocks().iter();
            datatype = loop {
                let Block { count, old, .. } = blocks.next()?;
                let Some(rest) = amount.checked_sub(count * from(old)) else { break old };
                amount = rest;
                total = total.checked_add(count * to(old))?;
            };
        }
        Some(total)
    }

    /// Calls `visit(leaf, displacement, count)` for each array of leaves in `count` copies of this type,
    /// in the order of the type map. `is_leaf` must accept every scalar.
    pub(crate) fn for_each_array(
        &self,
        count: usize,
        is_leaf: impl Fn(&Self) -> bool,
        mut visit: impl FnMut(&Self, isize, usize),
    ) {
        /// Copies of one type that are being visited. Nesting may be deeper than the stack.
        struct Level<'a> {
            datatype: &'a Datatype,
            origin: isize,
            stride: isize,
            copies_left: usize,
            blocks_left: slice::Iter<'a, Block>,
        }
        let level = |datatype, origin, stride, copies_left| Level {
            datatype,
            origin,
            stride,
            copies_left,
            blocks_left: Datatype::blocks(datatype).iter(),
        };
        if count == 0 || self.size() == 0 {
            return;
        }
        let mut levels = vec![level(self, 0, self.extent(), count)];
        while let Some(top) = levels.last_mut() {
            let Level { datatype, origin, stride, copies_left, .. } = *top;
            let mut done = 1;
            if is_leaf(datatype) {
                if stride == datatype.extent() {
                    done = copies_left;
                }
                visit(datatype, origin, done);
            } else if let Some(block) = top.blocks_left.next() {
                levels.push(level(
                    &block.old,
                    origin.wrapping_add(block.displacement),
                    block.stride,
                    block.count,
                ));
                continue;
            }
            if done == copies_left {
                levels.pop();
            } else {
                *top = level(datatype, origin.wrapping_add(stride), stride, copies_left - 1);
            }
        }
    }
}
