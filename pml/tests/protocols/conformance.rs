//! What every transport must do, tried on each in the same way.

use weft_fabric::{Bulk, FabricError, Flow, Frame, MAX_HEAD_WORDS, PeerId, Sink, Urgency};

use crate::rig::{Rig, SIZES, pattern};
use crate::traffic;

type Open<'a> = &'a dyn Fn(u32) -> Rig;

#[derive(Default)]
struct Collector(Vec<(PeerId, Vec<u64>, Vec<u8>)>);

impl Sink for Collector {
    fn frame(&mut self, from: PeerId, frame: Frame<'_>) -> Flow {
        self.0.push((
            from,
            frame.head.iter().map(|word| u64::from_le_bytes(*word)).collect(),
            frame.payload.into(),
        ));
        Flow::Continue
    }

    fn bulk_done(&mut self, _: PeerId, bulk: Bulk) {
        panic!("{bulk:?} was never started");
    }

    fn fail(&mut self, error: FabricError) {
        panic!("{error}");
    }
}

/// Frames of every shape arrive once each, from the right peer, though the sender outruns the receiver.
fn frames_arrive_whole_and_once(open: Open) {
    const FRAMES: usize = 3000;
    let mut rig = open(2);
    let [sender, receiver] = &mut rig.ranks[..] else { unreachable!() };
    let (sender, receiver) = (sender.fabric().unwrap(), receiver.fabric().unwrap());
    let (to, from) = (sender.peer(receiver.me()).unwrap(), receiver.peer(sender.me()).unwrap());
    let longest = sender.limits(to).frame_bytes;
    let frame = |nth: usize| {
        let bytes = if nth.is_multiple_of(50) { longest - nth % 3 } else { nth % 300 };
        (from, vec![nth as u64; 1 + nth % MAX_HEAD_WORDS], pattern(nth, bytes))
    };
    let (mut arrived, mut sent, start) = (Collector::default(), 0, std::time::Instant::now());
    while arrived.0.len() < FRAMES {
        let (_, head, payload) = frame(sent);
        if sent < FRAMES
            && sender.send(to, Urgency::Prompt, &head, payload.len(), |out, _| out.copy_from_slice(&payload))
        {
            sent += 1;
            continue;
        }
        assert!(start.elapsed().as_secs() < 60, "{} of {sent} frames arrived", arrived.0.len());
        sender.poll(&mut Collector::default());
        receiver.poll(&mut arrived);
    }
    arrived.0.sort_by_key(|(_, head, _)| head[0]);
    assert!(arrived.0.into_iter().eq((0..FRAMES).map(frame)));
}

fn both_can_send_before_receiving(open: Open) {
    let mut rig = open(2);
    let sends: Vec<_> = (0..128).map(|nth| rig.send(nth % 2, 1 - nth % 2, 0, pattern(nth, 8192))).collect();
    sends.iter().for_each(|send| _ = rig.complete(send));
    sends.iter().for_each(|send| rig.expect(1 - send.rank, send.rank, 0, &send.memory));
}

fn a_send_is_cancelled_exactly_if_it_is_not_received(open: Open) {
    let mut rig = open(2);
    for bytes in SIZES {
        let [first, recalled, last] = [1, 2, 3].map(|seed| rig.send(0, 1, 0, pattern(seed, bytes)));
        let anything = rig.envelope(0, 0);
        rig.run_until(|rig| rig.ranks[1].probe(anything).is_some());
        let receive = rig.receive(1, 0, 0, bytes);
        [&first, &recalled].iter().for_each(|send| rig.ranks[0].cancel(send.key));
        assert_eq!([&first, &recalled].map(|send| rig.complete(send).cancelled), [false, true]);
        rig.complete(&receive);
        assert!(receive.memory == first.memory);
        rig.expect(1, 0, 0, &last.memory);
        rig.complete(&last);
    }
}

/// Closing a device drops what it has not sent, so a drain must have got everything across.
pub fn small_sends_survive_their_sender(open: Open) {
    let mut rig = open(2);
    let sends: Vec<_> = (0..60).map(|nth| rig.send(0, 1, 0, pattern(nth, nth * nth))).collect();
    rig.run_until(|rig| rig.ranks[0].is_settled());
    rig.ranks[0].start_drain();
    rig.run_until(|rig| rig.ranks[0].is_drained());
    rig.ranks[0] = Default::default();
    for send in &sends {
        let receive = rig.receive(1, 0, 0, send.memory.len());
        assert!(rig.is_complete(&receive) && receive.memory == send.memory);
    }
}

/// Credit goes back on replies here; the test fails if any is lost or returned twice.
fn a_long_exchange_never_runs_out_of_credit(open: Open) {
    let mut rig = open(2);
    for nth in 0..500 {
        let send = rig.send(nth % 2, 1 - nth % 2, 0, pattern(nth, 16_000));
        rig.complete(&send);
        rig.expect(1 - send.rank, send.rank, 0, &send.memory);
    }
}

pub fn conforms(open: Open) {
    frames_arrive_whole_and_once(open);
    both_can_send_before_receiving(open);
    a_send_is_cancelled_exactly_if_it_is_not_received(open);
    small_sends_survive_their_sender(open);
    a_long_exchange_never_runs_out_of_credit(open);
    (2..5).for_each(|size| traffic::exchange(&mut open(size), size.into(), 3000));
}
