//! Barrier, reduce and allreduce, for hosts of m ranks.

use super::host::{Host, PIECES_PER_BATCH, Piece};
use crate::algorithms::{allreduce, barrier, reduce};
use crate::layout::Team;
use crate::{Operation, POST_BYTES, Scene, Schedule, Span};

/// Below either, a second round costs more than reading all that a team posts.
const LEAST_SLICED_BYTES: usize = 2 << 10;
const LEAST_SLICE_BYTES: usize = 128;

/// Cost: a flag up and a flag down each level, and a barrier of the leaders.
pub fn barrier(plan: &mut Schedule, scene: Scene) {
    let (nothing, operation) =
        (Span::output(0), Operation { element_bytes: 1, commutes: true, is_plain: true });
    Host::plan(plan, scene, 0, |host| to_all(host, nothing, nothing, operation, barrier::within_group));
}

/// Cost: as for `reduce`, an allreduce of the leaders, and n bytes down each level. On one host, the last
/// team's members, or all that have a slice, each take the result themselves.
pub fn allreduce(plan: &mut Schedule, scene: Scene, input: Span, output: Span, operation: Operation) {
    let between =
        |plan: &mut Schedule, scene: Scene| allreduce::within_group(plan, scene, output, output, operation);
    Host::plan(plan, scene, input.bytes, |host| to_all(host, input, output, operation, between));
}

/// Cost: n bytes from each member of each level's team, or for long vectors n bytes posted and n read by
/// every rank at once; then a reduce of the leaders.
pub fn reduce(
    plan: &mut Schedule,
    scene: Scene,
    root: u32,
    input: Span,
    home: Option<Span>,
    operation: Operation,
) {
    Host::plan(plan, scene, input.bytes, |host| {
        let leader = host.leader(root);
        let sum = if is_sliced(host, input) {
            let sum = (host.me == leader).then(|| home.unwrap_or_else(|| host.plan.scratch(input.bytes)));
            by_slices(host, input, sum, &[leader], operation);
            sum.unwrap_or(input)
        } else {
            up_teams(host, &host.chain(leader), None, input, home, operation)
        };
        let roots_host = host.hosts.of(root);
        host.among_leaders(root, |plan, scene| {
            reduce::within_group(plan, scene, roots_host, sum, home, operation)
        });
    });
}

/// Two members would read as much either way.
fn is_sliced(host: &Host, input: Span) -> bool {
    host.size() > 2 && input.bytes >= LEAST_SLICED_BYTES.max(LEAST_SLICE_BYTES * host.size() as usize)
}

fn to_all(
    host: &mut Host,
    input: Span,
    output: Span,
    operation: Operation,
    between: impl FnOnce(&mut Schedule, Scene),
) {
    let (is_alone, mut chain) = (host.hosts.count() == 1, host.chain(0));
    if is_sliced(host, input) {
        let takers = Vec::from_iter(0..if is_alone { host.size() } else { 1 });
        by_slices(host, input, takers.contains(&host.me).then_some(output), &takers, operation);
        if is_alone {
            return;
        }
    } else {
        let last = chain.pop_if(|team| is_alone && team.level + 1 == host.depth());
        let sum = up_teams(host, &chain, last.as_ref(), input, Some(output), operation);
        if host.size() == 1 {
            host.plan.copy(sum, output);
        }
    }
    host.among_leaders(0, between);
    if !is_alone || host.depth() > 1 {
        host.spread(&chain, output);
    }
}

/// Each team's head takes in the others' values. Then all members of a `last` team take in each other's.
/// Returns where this process's value is.
fn up_teams(
    host: &mut Host,
    chain: &[Team],
    last: Option<&Team>,
    input: Span,
    home: Option<Span>,
    operation: Operation,
) -> Span {
    let me = host.me;
    let below = chain
        .iter()
        .filter(|team| team.head == me)
        .flat_map(|team| &team.members)
        .filter(|&&member| member != me);
    let family: Vec<u32> = [me].into_iter().chain(below.copied()).collect();
    let sum = if family.len() > 1 { home.unwrap_or_else(|| host.plan.scratch(input.bytes)) } else { input };
    let parent = chain.last().map(|team| team.head).filter(|&head| head != me);
    for batch in host.pieces(input.bytes, operation.element_bytes, POST_BYTES).chunks(2) {
        for piece in batch {
            if family.len() > 1 {
                host.combine(piece.beat, &family, 0, piece.of(input), piece.of(sum), operation);
            }
            let readers =
                parent.into_iter().chain(last.into_iter().flat_map(|team| team.members.iter().copied()));
            host.post_to_all(piece.beat, piece.of(sum), readers);
        }
        if let Some((team, home)) = last.zip(home) {
            for piece in batch {
                host.combine(piece.beat, &team.members, 0, piece.of(sum), piece.of(home), operation);
            }
        }
    }
    host.settle();
    sum
}

/// Every member reduces its own slice of each piece. The `takers` collect the slices, each in its `result`.
fn by_slices(host: &mut Host, input: Span, result: Option<Span>, takers: &[u32], operation: Operation) {
    let (me, size, element) = (host.me, host.size(), operation.element_bytes);

    let slice = |piece: &Piece, member: u32| {
        let start = |member: u32| piece.range.len() / element * member as usize / size as usize * element;
        start(member)..start(member + 1)
    };
    // One order for all slices, so that the result does not depend on how the vector is cut.
    let members = Vec::from_iter(0..size);
    let others = || (1..size).map(|step| (me + step) % size);
    let mut room = None;
    let batch_bytes = host.step(element, POST_BYTES).saturating_mul(PIECES_PER_BATCH);
    for done in (0..input.bytes).step_by(batch_bytes) {
        let batch = input.part(done, batch_bytes.min(input.bytes - done));
        let result = result.map(|result| result.part(done, batch.bytes));
        let given = host.pieces(batch.bytes, element, POST_BYTES);
        let reduced = host.pieces(batch.bytes, element, POST_BYTES);
        for piece in &given {
            let hole = if result == Some(batch) { 0..0 } else { slice(piece, me) };
            host.post(
                piece.beat,
                piece.of(batch),
                hole,
                others().map(|member| (member, slice(piece, member))),
            );
        }
        for (piece, answer) in given.iter().zip(&reduced) {
            let own = slice(piece, me);
            let sum = match result {
                Some(result) => piece.of(result).part(own.start, own.len()),
                None => room
                    .get_or_insert_with(|| {
                        host.plan.scratch((piece.range.len() / element).div_ceil(size as usize) * element)
                    })
                    .part(0, own.len()),
            };
            host.combine(
                piece.beat,
                &members,
                own.start,
                piece.of(batch).part(own.start, own.len()),
                sum,
                operation,
            );
            host.post_to_all(answer.beat, sum, takers.iter().copied());
        }
        for (answer, result) in reduced.iter().filter_map(|answer| Some((answer, result?))) {
            for member in others() {
                let theirs = slice(answer, member);
                host.fetch(answer.beat, member, 0, answer.of(result).part(theirs.start, theirs.len()));
            }
        }
        host.settle();
    }
}
