//! One process's buffers, and the rules for touching them.

use std::ops::Range;

use weft_coll::{Area, Span};

use super::meaning::Meaning;
use super::store::{Store, Stretch, Term, address};

pub struct Buffers {
    process: u32,
    pub store: Store,
    /// The size of each input, output and scratch area.
    sizes: [Vec<usize>; 3],
    is_read_only: bool,
    /// What sends and receives have named since the last wait.
    sending: Vec<Range<usize>>,
    receiving: Vec<Range<usize>>,
}

pub fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

impl Buffers {
    pub fn new(process: u32, meaning: Meaning, scratch_bytes: Vec<usize>) -> Buffers {
        let mut store = Store::default();
        for span in meaning.filled {
            let origin = address(span);
            store.write(origin, &[Stretch { bytes: span.bytes, origin, term: Term::leaf(process) }]);
        }
        let (sizes, is_read_only) = ([meaning.inputs, meaning.outputs, scratch_bytes], meaning.is_read_only);
        Buffers { process, store, sizes, is_read_only, sending: Vec::new(), receiving: Vec::new() }
    }

    /// The addresses of a span that this process may read now.
    pub fn locate(&self, span: Span) -> Result<Range<usize>, String> {
        let size = match span.area {
            Area::Input(number) => self.sizes[0].get(number as usize),
            Area::Output(number) => self.sizes[1].get(number as usize),
            Area::Scratch(number) => self.sizes[2].get(number as usize),
        };
        if span.bytes > 0 && size.is_none_or(|&size| span.offset + span.bytes > size) {
            return Err("reaches outside its area".into());
        }
        let range = address(span)..address(span) + span.bytes;
        if self.receiving.iter().any(|pending| overlap(pending, &range)) {
            return Err("touches what a pending receive writes".into());
        }
        Ok(range)
    }

    fn locate_to_write(&self, span: Span) -> Result<Range<usize>, String> {
        let range = self.locate(span)?;
        match span.area {
            _ if span.bytes == 0 => Ok(range),
            Area::Input(_) => Err("writes an input".into()),
            Area::Output(_) if self.is_read_only => Err("writes an output that must be left alone".into()),
            _ if self.sending.iter().any(|pending| overlap(pending, &range)) => {
                Err("writes what a pending send reads".into())
            }
            _ => Ok(range),
        }
    }

    pub fn read(&self, span: Span) -> Result<Vec<Stretch>, String> {
        let range = self.locate(span)?;
        if span.bytes > 0 && matches!(span.area, Area::Input(_)) {
            return Ok(vec![Stretch {
                bytes: span.bytes,
                origin: range.start,
                term: Term::leaf(self.process),
            }]);
        }
        self.store.read(range).ok_or_else(|| "reads what was never written".into())
    }

    pub fn write(&mut self, span: Span, data: &[Stretch]) -> Result<(), String> {
        self.store.write(self.locate_to_write(span)?.start, data);
        Ok(())
    }

    pub fn begin_send(&mut self, span: Span) -> Result<Vec<Stretch>, String> {
        if !matches!(span.area, Area::Input(_)) {
            self.sending.push(self.locate(span)?);
        }
        self.read(span)
    }

    pub fn begin_receive(&mut self, span: Span) -> Result<(), String> {
        self.receiving.push(self.locate_to_write(span)?);
        Ok(())
    }

    pub fn end_messages(&mut self) {
        self.sending.clear();
        self.receiving.clear();
    }
}
