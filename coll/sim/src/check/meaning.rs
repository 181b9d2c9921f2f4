//! What the standard says of each call: the buffers that a process brings, and what they must hold afterwards.

use std::ops::Range;

use weft_coll::{Area, Root, Span};

use crate::topology::Edges;
use crate::{Call, Job, Kind};

/// A span that must end up with the reduction, or for one process the copy, of what `givers` had at `origin`.
pub struct Due {
    pub span: Span,
    pub givers: Range<u32>,
    pub origin: Span,
}

#[derive(Default)]
pub struct Meaning {
    /// The size of each area.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// The parts of the output that hold data at the start.
    pub filled: Vec<Span>,
    /// Whether even the output may only be read.
    pub is_read_only: bool,
    pub dues: Vec<Due>,
}

impl Meaning {
    fn copy(&mut self, span: Span, giver: u32, origin: Span) {
        self.dues.push(Due { span, givers: giver..giver + 1, origin });
    }
}

fn areas(call: &Call, sizes: Vec<usize>) -> Vec<usize> {
    if call.is_listed { sizes } else { vec![sizes.iter().sum()] }
}

fn block(call: &Call, area: fn(u32) -> Area, rank: u32, bytes: usize) -> Span {
    let (number, offset) = if call.is_listed { (rank, 0) } else { (0, rank as usize * bytes) };
    Span { area: area(number), offset, bytes }
}

pub fn of(job: &Job, call: &Call, me: u32) -> Meaning {
    let mut meaning = Meaning::default();
    match call.kind {
        Kind::Barrier => {}
        Kind::Bcast if call.root_for(job, me) == Root::Beside => {}
        Kind::Bcast => {
            let data = Span::output(call.bytes);
            (meaning.outputs, meaning.is_read_only) = (vec![call.bytes], me == call.root);
            meaning.filled.extend(meaning.is_read_only.then_some(data));
            meaning.copy(data, call.root, data);
        }
        Kind::Gather | Kind::Scatter | Kind::Allgather | Kind::Alltoall => {
            movement(&mut meaning, job, call, me)
        }
        Kind::Announce | Kind::BothGroups => records(&mut meaning, job, call, me),
        Kind::NeighbourAllgather(seed) | Kind::NeighbourAlltoall(seed) => {
            neighbours(&mut meaning, job, call, me, seed)
        }
        _ => reduction(&mut meaning, job, call, me),
    }
    meaning
}

fn movement(meaning: &mut Meaning, job: &Job, call: &Call, me: u32) {
    let (is_in_place, is_served) = (call.is_in_place_at(job, me), call.root_for(job, me).serves_us());
    let origin = |giver: u32, bytes: usize| match (call.kind, call.is_in_place_at(job, giver)) {
        (Kind::Scatter, _) | (Kind::Alltoall, false) => block(call, Area::Input, job.rank(me), bytes),
        (Kind::Alltoall, true) => block(call, Area::Output, job.rank(me), bytes),
        (_, true) => block(call, Area::Output, job.rank(giver), bytes),
        (_, false) => Span::input(bytes),
    };
    let [given, got] = call.traffic(job, me);
    meaning.inputs = match call.kind {
        Kind::Scatter if me == call.root => areas(call, given),
        _ if is_in_place => vec![],
        Kind::Gather if is_served => vec![call.block(job, me, call.root)],
        Kind::Allgather => vec![given[0]],
        Kind::Alltoall => areas(call, given),
        _ => vec![],
    };
    if call.kind == Kind::Scatter {
        if is_served && !is_in_place {
            let bytes = call.block(job, call.root, me);
            meaning.outputs = vec![bytes];
            meaning.copy(Span::output(bytes), call.root, origin(call.root, bytes));
        }
    } else if call.kind != Kind::Gather || me == call.root {
        for (giver, &bytes) in job.peers(me).zip(&got) {
            let place = block(call, Area::Output, job.rank(giver), bytes);
            meaning
                .filled
                .extend((is_in_place && (giver == me || call.kind == Kind::Alltoall)).then_some(place));
            meaning.copy(place, giver, origin(giver, bytes));
        }
        meaning.outputs = areas(call, got);
    }
}

fn neighbours(meaning: &mut Meaning, job: &Job, call: &Call, me: u32, seed: u64) {
    let (edges, is_personal) =
        (Edges::new(seed, job.first.size(), me), call.kind == Kind::NeighbourAlltoall(seed));
    let [given, got] = call.edge_traffic(job, me, &edges);
    for (nth, (&source, &bytes)) in (0..).zip(edges.sources.iter().zip(&got)) {
        let place = block(call, Area::Output, nth, bytes);
        match source {
            Some((giver, its)) if is_personal => {
                meaning.copy(place, giver, block(call, Area::Input, its, bytes))
            }
            Some((giver, _)) => meaning.copy(place, giver, Span::input(bytes)),
            None => {
                meaning.filled.push(place);
                meaning.copy(place, me, place);
            }
        }
    }
    meaning.inputs = if is_personal { areas(call, given) } else { vec![call.block(job, me, 0)] };
    meaning.outputs = areas(call, got);
}

fn records(meaning: &mut Meaning, job: &Job, call: &Call, me: u32) {
    let givers = |group: Range<u32>| group.take(if call.kind == Kind::Announce { 1 } else { usize::MAX });
    let place = |nth: u32| Span::output(0).part(nth as usize * call.bytes, call.bytes);
    let remote = givers(job.peers(me)).filter(|_| job.second.is_some());
    for (nth, giver) in (0..).zip(givers(job.locals(me)).chain(remote)) {
        meaning.filled.extend((giver == me).then_some(place(nth)));
        meaning.copy(place(nth), giver, place(job.rank(giver)));
    }
    meaning.outputs = vec![meaning.dues.len() * call.bytes];
}

fn reduction(meaning: &mut Meaning, job: &Job, call: &Call, me: u32) {
    let (mut whole, mut part, mut gives) = (call.bytes, 0..call.bytes, true);
    let givers = match call.kind {
        Kind::Scan => 0..me + 1,
        Kind::Exscan => 0..me,
        Kind::Reduce if me != call.root => 0..0,
        _ => job.peers(me),
    };
    if call.kind == Kind::Reduce {
        gives = call.root_for(job, me).serves_us();
    } else if call.kind == Kind::ReduceScatter {
        let (starts, rank) = (call.starts(job, me), job.rank(me) as usize);
        (whole, part) = (starts[starts.len() - 1], starts[rank]..starts[rank + 1]);
    }
    if call.is_in_place_at(job, me) {
        (meaning.outputs, meaning.filled) = (vec![whole], vec![Span::output(whole)]);
    } else {
        (meaning.inputs, meaning.outputs) = (vec![if gives { whole } else { 0 }], vec![part.len()]);
    }
    meaning.is_read_only = givers.is_empty();
    if !givers.is_empty() {
        let origin = Span::input(0).part(part.start, part.len());
        meaning.dues.push(Due { span: Span::output(part.len()), givers, origin });
    }
}
