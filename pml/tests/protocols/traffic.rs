//! Seeded random traffic, with the ranks running in random order.

use std::collections::VecDeque;

use weft_pml::{ANY_TAG, Envelope, Mode};

use crate::rig::{Operation, Rig, pattern};

#[derive(Default)]
struct Stream {
    /// Lengths of the messages that have been sent, and have no receive yet.
    unclaimed: VecDeque<usize>,
    sent: usize,
    claimed: usize,
}

/// Every message must arrive whole and in its pair's order, or be cut where its receive is short.
pub fn exchange(rig: &mut Rig, seed: u64, steps: usize) {
    let (mut random, size) = (fastrand::Rng::with_seed(seed), rig.ranks.len());
    let mut streams: Vec<Stream> = (0..size * size).map(|_| Stream::default()).collect();
    let mut sends = Vec::new();
    let mut receives: Vec<(Operation, usize, usize)> = Vec::new();
    let mut post = |rig: &mut Rig, stream: &mut Stream, pair: usize, cut: bool| {
        let Some(bytes) = stream.unclaimed.pop_front() else { return };
        let room = if cut { bytes / 3 } else { bytes + 1 };
        receives.push((rig.receive(pair % size, pair / size, ANY_TAG, room), stream.claimed, bytes));
        stream.claimed += 1;
    };
    let mut favourite = 0;
    for _ in 0..steps {
        if random.u8(..) == 0 {
            favourite = random.usize(..streams.len());
        }
        let pair = if random.u8(..4) == 0 { random.usize(..streams.len()) } else { favourite };
        let stream = &mut streams[pair];
        match random.u8(..10) {
            0..4 => {
                let most = [40, 40, 200, 200, 5000, 10_000, 70_000, 300_000]
                    [random.usize(..8).min(random.usize(..9))];
                let bytes = random.usize(..most);
                let mode = if random.u8(..8) == 0 { Mode::Synchronous } else { Mode::Standard };
                sends.push(rig.send_as(
                    mode,
                    pair / size,
                    pair % size,
                    stream.sent as i32,
                    pattern(stream.sent, bytes),
                ));
                stream.unclaimed.push_back(bytes);
                stream.sent += 1;
            }
            4..8 => post(rig, stream, pair, random.u8(..20) == 0),
            _ => rig.run(random.usize(..size)),
        }
    }
    for (pair, stream) in streams.iter_mut().enumerate() {
        (0..stream.unclaimed.len()).for_each(|_| post(rig, stream, pair, false));
    }
    for (receive, number, bytes) in &receives {
        let (completion, fitting) = (rig.complete(receive), receive.memory.len().min(*bytes));
        assert_eq!((completion.tag as usize, completion.bytes), (*number, fitting), "seed {seed}");
        assert_eq!(completion.truncated_from, Some(*bytes).filter(|&bytes| bytes > fitting));
        assert!(receive.memory[..fitting] == pattern(*number, fitting), "seed {seed}");
    }
    sends.iter().for_each(|send| _ = rig.complete(send));
}

/// Small messages from rank 0 to rank 1, by the shortcuts wherever they work, with others in between. Returns
/// how many sends and how many receives took one.
pub fn by_shortcuts(rig: &mut Rig, seed: u64) -> (usize, usize) {
    let (mut random, mut taken, mut number) = (fastrand::Rng::with_seed(seed), (0, 0), 0);
    rig.ranks[1].fabric().unwrap().peer(rig.processes[0]).unwrap();
    for _ in 0..600 {
        let peer = |rig: &Rig, of: usize| rig.ranks[of].plain_peer(rig.processes[1 - of], rig.context);
        let (mut messages, mut sends) = (Vec::new(), Vec::new());
        let burst = if random.u8(..50) == 0 { 400 } else { random.usize(1..4) };
        for _ in 0..burst {
            number += 1;
            let most = if random.u8(..20) == 0 { 600 } else { 64 };
            let (data, envelope) = (pattern(number, random.usize(..=most)), rig.envelope(0, number as i32));
            match peer(rig, 0).and_then(|to| rig.ranks[0].send_tiny(to, envelope, &data)) {
                Some(_) => taken.0 += 1,
                None => sends.push(rig.send(0, 1, envelope.tag, data.clone())),
            }
            messages.push((envelope.tag, data));
        }
        (0..random.usize(..40)).for_each(|_| rig.run(0));
        for (tag, data) in messages {
            let (wanted, mut room) = (rig.envelope(0, if random.bool() { tag } else { ANY_TAG }), [0; 64]);
            let mut try_for = |wanted, bytes| {
                let from = peer(rig, 1)?;
                rig.ranks[1].receive_first_frame(from, wanted, &mut room[..bytes], 20)
            };
            assert_eq!(try_for(Envelope { tag: tag + 1, ..wanted }, 64), None);
            assert_eq!(try_for(Envelope { source: 1, ..wanted }, 64), None);
            assert_eq!(try_for(Envelope { context: wanted.context.collective(), ..wanted }, 64), None);
            assert!(data.is_empty() || try_for(wanted, data.len().min(64) - 1).is_none());
            match try_for(wanted, 64) {
                Some(got) => {
                    assert_eq!((got.source, got.tag, &room[..got.bytes]), (0, tag, &*data));
                    taken.1 += 1;
                }
                None => rig.expect(1, 0, wanted.tag, &data),
            }
        }
        sends.iter().for_each(|send| _ = rig.complete(send));
    }
    taken
}
