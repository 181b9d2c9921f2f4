//! The size and bounds of a type map, by the rules of sections 5.1.6 to 5.1.8 of the standard.

use crate::TypeError;
use crate::datatype::Block;

/// Narrows a result that was worked out in 128 bits, where a product of two arguments cannot overflow.
pub(crate) fn narrow(wide: i128) -> Result<isize, TypeError> {
    isize::try_from(wide).map_err(|_| TypeError::Overflow)
}

/// A lower and an upper bound. The upper may be the lesser, in a type resized to a negative extent.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Span {
    pub low: isize,
    pub high: isize,
}

impl Span {
    pub fn new(low: i128, high: i128) -> Result<Self, TypeError> {
        narrow(high - low)?;
        Ok(Self { low: narrow(low)?, high: narrow(high)? })
    }

    #[inline]
    pub fn length(self) -> isize {
        self.high - self.low
    }

    /// Widens `total` to take in this span in every copy that `block` makes.
    fn add_to(self, total: &mut Option<Self>, block: &Block) -> Result<(), TypeError> {
        let first = block.displacement as i128;
        let last = first + (block.count as i128 - 1) * block.stride as i128;
        let (mut low, mut high) = (self.low as i128 + first.min(last), self.high as i128 + first.max(last));
        if let Some(total) = total {
            (low, high) = (low.min(total.low as i128), high.max(total.high as i128));
        }
        *total = Some(Self::new(low, high)?);
        Ok(())
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Bounds {
    pub size: usize,
    /// Where the data lies.
    pub data: Span,
    /// The lower and upper bound, which space consecutive copies.
    pub spacing: Span,
    /// The spacing was set by resizing, here or in an older type, so the data no longer moves it.
    marked: bool,
    pub alignment: usize,
}

impl Bounds {
    pub fn scalar(size: usize, alignment: usize) -> Self {
        let data = Span { low: 0, high: size as isize };
        Self { size, data, spacing: data, marked: false, alignment }
    }

    /// The bounds of `blocks` together. `resized` replaces every marker in them.
    pub fn of(blocks: &[Block], resized: Option<Span>) -> Result<Self, TypeError> {
        let (mut size, mut data, mut markers, mut alignment) = (0, None, resized, 1);
        for block in blocks.iter().filter(|block| block.count > 0) {
            let old = block.old.bounds();
            size = narrow(size as i128 + block.count as i128 * old.size as i128)?;
            if old.size > 0 {
                old.data.add_to(&mut data, block)?;
                alignment = alignment.max(old.alignment);
            }
            if old.marked && resized.is_none() {
                old.spacing.add_to(&mut markers, block)?;
            }
        }
        let data: Span = data.unwrap_or_default();
        let padded = (data.length() as usize).next_multiple_of(alignment);
        let spacing = match markers {
            Some(markers) => markers,
            None => Span::new(data.low as i128, data.low as i128 + padded as i128)?,
        };
        Ok(Self { size: size as usize, data, spacing, marked: markers.is_some(), alignment })
    }
}
