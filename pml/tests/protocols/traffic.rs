//! Seeded random traffic, with the ranks running in random order.

use std::collections::VecDeque;

use weft_pml::{ANY_TAG, Mode};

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
