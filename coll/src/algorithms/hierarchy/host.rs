//! Steps within one host: posts on boards, or the messages that stand for them.
//!
//! All members count the same beats, whether or not they have a part in them. With boards, data goes in
//! pieces that fit a post. Without, it goes whole, but is combined in the same order.

use std::ops::Range;

use crate::layout::Team;
use crate::{
    Hosts, MOST_BEATS_AHEAD, Notice, Operation, POST_BYTES, Peer, Placement, Scene, Schedule, Seat, Span,
    Step,
};

/// Pieces that are posted before the first is read, so that members seldom wait for each other.
pub const PIECES_PER_BATCH: usize = MOST_BEATS_AHEAD as usize / 2;

pub struct Host<'a> {
    pub plan: &'a mut Schedule,
    scene: Scene<'a>,
    placement: Placement<'a>,
    pub hosts: &'a Hosts,
    pub number: u32,
    /// By member.
    pub ranks: &'a [u32],
    pub me: u32,
    beats: u32,
    spare: Option<Span>,
}

/// Part of a vector, and the beat that it is posted in.
#[derive(Clone)]
pub struct Piece {
    pub beat: u32,
    pub range: Range<usize>,
}

impl Piece {
    pub fn of(&self, vector: Span) -> Span {
        vector.part(self.range.start, self.range.len())
    }
}

impl<'a> Host<'a> {
    /// Has `steps` plan a collective whose ranks must agree on `bytes`.
    pub fn plan(plan: &'a mut Schedule, scene: Scene<'a>, bytes: usize, steps: impl FnOnce(&mut Host)) {
        let placement = scene.placement.expect("a hierarchy is chosen only where ranks share a host");
        let (hosts, rank) = (placement.hosts, scene.seat.rank);
        let (number, me) = (hosts.of(rank), hosts.member(rank));
        let mut host = Host {
            plan,
            scene,
            placement,
            hosts,
            number,
            ranks: hosts.ranks_on(number),
            me,
            beats: 0,
            spare: None,
        };
        steps(&mut host);
        if host.size() > 1 {
            host.plan.end_on_host(bytes, placement.has_boards.then_some(host.beats));
        }
    }

    pub fn size(&self) -> u32 {
        self.ranks.len() as u32
    }

    /// See [`crate::Teams::chain`].
    pub fn chain(&self, root: u32) -> Vec<Team> {
        self.placement.teams.chain(self.me, root)
    }

    pub fn depth(&self) -> u32 {
        self.placement.teams.depth()
    }

    /// The member that acts for this host: `root` on its own host, and elsewhere the first.
    pub fn leader(&self, root: u32) -> u32 {
        if self.hosts.of(root) == self.number { self.hosts.member(root) } else { 0 }
    }

    /// Has `steps` plan for the leaders, whose ranks are their hosts' numbers, if this process is one and there are others.
    pub fn among_leaders(&mut self, root: u32, steps: impl FnOnce(&mut Schedule, Scene)) {
        let hosts = self.hosts;
        if self.me == self.leader(root) && hosts.count() > 1 {
            let seat = Seat { rank: self.number, size: hosts.count(), remote_size: None };
            let rank_of = |host| if host == hosts.of(root) { root } else { hosts.ranks_on(host)[0] };
            self.plan.among(rank_of, |plan| steps(plan, Scene { seat, placement: None, ..self.scene }));
            self.plan.wait();
        }
    }

    /// How long pieces are.
    pub fn step(&self, element_bytes: usize, longest: usize) -> usize {
        if self.placement.has_boards {
            longest.min(POST_BYTES) / element_bytes * element_bytes
        } else {
            usize::MAX
        }
    }

    /// Cuts `bytes` between elements, into at least one piece of at most `longest`, and gives each a beat.
    pub fn pieces(&mut self, bytes: usize, element_bytes: usize, longest: usize) -> Vec<Piece> {
        let step = self.step(element_bytes, longest);
        let cut = |start: usize| Piece {
            beat: self.next_beat(),
            range: start..bytes.min(start.saturating_add(step)),
        };
        (0..bytes.max(1)).step_by(step).map(cut).collect()
    }

    fn next_beat(&mut self) -> u32 {
        self.beats += 1;
        self.beats - 1
    }

    /// Lets each of the `readers` have its part of `data`. Nobody wants the `hole`.
    pub fn post(
        &mut self,
        beat: u32,
        data: Span,
        hole: Range<usize>,
        readers: impl IntoIterator<Item = (u32, Range<usize>)>,
    ) {
        let mut readers = readers.into_iter().filter(|&(member, _)| member != self.me);
        if !self.placement.has_boards {
            readers.for_each(|(member, part)| {
                self.plan.send(Peer::Local(self.ranks[member as usize]), data.part(part.start, part.len()))
            });
        } else if readers.next().is_some() {
            self.plan.push(Step::Post { beat, data, hole: (hole.start as u32, hole.end as u32) });
        }
    }

    pub fn post_to_all(&mut self, beat: u32, data: Span, readers: impl IntoIterator<Item = u32>) {
        self.post(beat, data, 0..0, readers.into_iter().map(|member| (member, 0..data.bytes)));
    }

    /// The bytes are there after [`Host::settle`].
    pub fn fetch(&mut self, beat: u32, member: u32, offset: usize, into: Span) {
        if self.placement.has_boards {
            self.plan.push(Step::Fetch {
                from: Notice { member, beat, offset: offset as u32, next_beat: 0 },
                into,
            });
        } else {
            self.plan.receive(Peer::Local(self.ranks[member as usize]), into);
        }
    }

    /// Afterwards what has been fetched can be read, and what has been posted overwritten.
    pub fn settle(&mut self) {
        if !self.placement.has_boards {
            self.plan.wait();
        }
    }

    /// Leaves in `sum` the first member's post, with each later one's applied to it in turn. `own` stands for
    /// ours. If that is `sum` itself, and we do not come first, we must have posted it.
    pub fn combine(
        &mut self,
        beat: u32,
        members: &[u32],
        offset: usize,
        own: Span,
        sum: Span,
        operation: Operation,
    ) {
        let is_overwritten = own == sum && sum.bytes > 0 && members[0] != self.me;
        if !self.placement.has_boards {
            return self.combine_messages(members, own, is_overwritten, sum);
        }
        for (nth, &member) in members.iter().enumerate() {
            let (is_at_hand, notice) = (
                member == self.me && !is_overwritten,
                Notice { member, beat, offset: offset as u32, next_beat: 0 },
            );
            match nth {
                0 if is_at_hand => self.plan.copy(own, sum),
                0 => self.fetch(beat, member, offset, sum),
                _ if is_at_hand => self.plan.reduce(own, sum),
                _ if operation.is_plain => self.plan.push(Step::Combine { left: notice, right: sum }),
                _ => {
                    let spare = self.spare(sum.bytes);
                    self.fetch(beat, member, offset, spare);
                    self.plan.reduce(spare, sum);
                }
            }
        }
    }

    fn combine_messages(&mut self, members: &[u32], own: Span, is_overwritten: bool, sum: Span) {
        let inboxes = self.spare(members.len() * sum.bytes);
        let mut operand = |(nth, &member): (usize, &u32)| {
            let inbox = inboxes.part(nth * sum.bytes, sum.bytes);
            match member == self.me {
                true if !is_overwritten => return own,
                true => self.plan.copy(own, inbox),
                false => self.fetch(0, member, 0, inbox),
            }
            inbox
        };
        let operands: Vec<_> = members.iter().enumerate().map(&mut operand).collect();
        self.plan.wait();
        self.plan.copy(operands[0], sum);
        operands[1..].iter().for_each(|&operand| self.plan.reduce(operand, sum));
    }

    /// Scratch that serves again and again.
    fn spare(&mut self, bytes: usize) -> Span {
        self.spare.take_if(|spare| spare.bytes < bytes);
        self.spare.get_or_insert_with(|| self.plan.scratch(bytes)).part(0, bytes)
    }

    /// Gives `data` to all members, from the heads of the highest teams in their chains. Pieces are passed on as they come.
    pub fn spread(&mut self, chain: &[Team], data: Span) {
        let me = self.me;
        let readers: Vec<_> = chain
            .iter()
            .rev()
            .filter(|team| team.head == me)
            .flat_map(|team| &team.members)
            .copied()
            .collect();
        for piece in self.pieces(data.bytes, 1, (data.bytes / 8).next_power_of_two().max(8 << 10)) {
            if let Some(team) = chain.last().filter(|team| team.head != me) {
                self.fetch(piece.beat, team.head, 0, piece.of(data));
                self.settle();
            }
            self.post_to_all(piece.beat, piece.of(data), readers.iter().copied());
        }
        self.settle();
    }

    /// Members take parts of each other's `outgoing`, of which the longest has `longest` bytes. Two members list
    /// the parts between them in the same order. Each take has its giver, the offset there, and its place here.
    pub fn trade(
        &mut self,
        longest: usize,
        outgoing: Span,
        gives: &[(u32, Range<usize>)],
        takes: &[(u32, usize, Span)],
    ) {
        let within = |piece: &Piece, part: &Range<usize>| {
            let (start, end) = (part.start.max(piece.range.start), part.end.min(piece.range.end));
            (start < end || (part.is_empty() && longest == 0))
                .then(|| start - piece.range.start..end - piece.range.start)
        };
        for batch in self.pieces(longest, 1, POST_BYTES).chunks(PIECES_PER_BATCH) {
            for piece in batch {
                let parts: Vec<_> =
                    gives.iter().filter_map(|(member, part)| Some((*member, within(piece, part)?))).collect();
                let is_wanted = |own: &Range<usize>| {
                    parts.iter().any(|(member, part)| {
                        *member != self.me && part.start < own.end && own.start < part.end
                    })
                };
                let hole = parts
                    .iter()
                    .find(|(member, own)| *member == self.me && !is_wanted(own))
                    .map_or(0..0, |(_, own)| own.clone());
                let data = outgoing.part(
                    piece.range.start,
                    piece.range.end.min(outgoing.bytes).saturating_sub(piece.range.start),
                );
                self.post(piece.beat, data, hole, parts);
            }
            for (piece, &(member, offset, into)) in
                batch.iter().flat_map(|piece| takes.iter().map(move |take| (piece, take)))
            {
                let Some(part) = within(piece, &(offset..offset + into.bytes)) else { continue };
                let start = piece.range.start + part.start;
                let into = into.part(start - offset, part.len());
                if member == self.me {
                    self.plan.copy(outgoing.part(start, part.len()), into);
                } else {
                    self.fetch(piece.beat, member, part.start, into);
                }
            }
        }
        self.settle();
    }
}
