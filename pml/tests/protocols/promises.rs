use weft_fabric::shm::Options;
use weft_pml::{ANY_TAG, Mode};

use crate::rig::{DEFAULTS, Rig, SIZES, pattern};

fn has_lane(rig: &mut Rig, from: usize, to: usize) -> bool {
    let fabric = rig.ranks[from].fabric().unwrap();
    let peer = fabric.peer(rig.processes[to]).unwrap();
    fabric.has_lane(peer)
}

/// A pair, without a lane and then with one.
fn pairs() -> [Rig; 2] {
    let mut warm = Rig::over_shm(2, DEFAULTS);
    for _ in 0..20 {
        warm.send(0, 1, 9, Vec::new());
        warm.expect(1, 0, 9, &[]);
    }
    warm.run_all(3);
    assert!(has_lane(&mut warm, 0, 1));
    [Rig::over_shm(2, Options { lanes: 0, ..DEFAULTS }), warm]
}

#[test]
fn order_holds_while_pairs_gain_and_lose_lanes() {
    let mut rig = Rig::over_shm(3, Options { lanes: 1, ..DEFAULTS });
    let mut had_lane = Vec::new();
    for (phase, sender) in [1, 2, 1, 2].into_iter().enumerate() {
        for burst in 0..200 {
            // The other sender's frames are under way too whenever its lane closes.
            let from = if burst == 199 { 3 - sender } else { sender };
            let message = |at: usize| pattern(phase + burst + at, [8, 30, 90, 2000][at % 4]);
            let sends: Vec<_> = (0..5).map(|at| rig.send(from, 0, at as i32, message(at))).collect();
            for (at, send) in sends.iter().enumerate() {
                rig.expect(0, from, ANY_TAG, &message(at));
                rig.complete(send);
            }
            rig.run(3 - from);
        }
        had_lane.push([has_lane(&mut rig, 1, 0), has_lane(&mut rig, 2, 0)]);
    }
    assert_eq!(had_lane, [[true, false], [false, true], [true, false], [false, true]]);
}

#[test]
fn a_message_arrives_while_its_sender_makes_no_calls() {
    for mut rig in pairs() {
        for mode in [Mode::Standard, Mode::Synchronous] {
            let sends = SIZES.map(|bytes| rig.send_as(mode, 0, 1, 0, pattern(bytes, bytes)));
            for send in &sends {
                let receive = rig.receive(1, 0, 0, send.memory.len());
                rig.complete_with(&[1], &receive);
                assert!(receive.memory == send.memory);
            }
            sends.iter().for_each(|send| _ = rig.complete_with(&[0], send));
        }
    }
}

#[test]
fn more_large_messages_than_counters_arrive_without_their_sender() {
    let mut rig = Rig::over_shm(2, DEFAULTS);
    let sends: Vec<_> = (0..200).map(|at| rig.send(0, 1, 0, pattern(at, 70_000))).collect();
    let receives: Vec<_> = sends.iter().map(|_| rig.receive(1, 0, 0, 70_000)).collect();
    for (send, receive) in sends.iter().zip(&receives) {
        rig.complete_with(&[1], receive);
        assert!(receive.memory == send.memory);
    }
    sends.iter().for_each(|send| _ = rig.complete_with(&[0], send));
}

#[test]
fn sixty_four_sends_of_8_kib_complete_while_the_receiver_makes_no_calls() {
    for mut rig in pairs() {
        for round in 0..20 {
            // Larger messages must not eat the promised credit.
            let large: Vec<_> = (0..round).map(|at| rig.send(0, 1, 1, pattern(at, 20_000))).collect();
            rig.run_all(3);
            let sends: Vec<_> = (0..64).map(|at| rig.send(0, 1, 0, pattern(at, 8192))).collect();
            assert!(sends.iter().all(|send| rig.is_complete(send)), "round {round}");
            for (tag, send) in sends.iter().map(|send| (0, send)).chain(large.iter().map(|send| (1, send))) {
                rig.expect(1, 0, tag, &send.memory);
                rig.complete(send);
            }
        }
    }
}

#[test]
fn credit_bounds_what_a_receiver_holds_unasked() {
    let mut rig = Rig::over_shm(2, DEFAULTS);
    let sends: Vec<_> = (0..1000).map(|at| rig.send(0, 1, 0, pattern(at, 8192))).collect();
    rig.run_all(100);
    let unasked = sends.iter().filter(|send| rig.is_complete(send)).count();
    assert!((64..=128).contains(&unasked), "{unasked} sends completed unmatched");
    sends.iter().for_each(|send| rig.expect(1, 0, 0, &send.memory));
    sends.iter().for_each(|send| _ = rig.complete(send));
}

#[test]
fn a_closed_context_returns_credit_and_releases_senders() {
    let mut rig = Rig::over_shm(2, DEFAULTS);
    for round in 0..40 {
        rig.context = rig.ranks[0].mint_context();
        rig.ranks[1].open_context(rig.context);
        let posted = rig.receive(1, 0, 5, 4);
        let early = SIZES.map(|bytes| rig.send(0, 1, 0, vec![0; bytes.min(100_000)]));
        assert!(early[..5].iter().all(|send| rig.is_complete(send)), "no credit in round {round}");
        rig.run_all(3);
        rig.ranks[1].close_context(rig.context);
        let late = SIZES.map(|bytes| rig.send_as(Mode::Synchronous, 0, 1, 0, vec![0; bytes.min(100_000)]));
        let wanted = rig.send(0, 1, 5, vec![7; 4]);
        early.iter().chain(&late).chain([&wanted, &posted]).for_each(|operation| _ = rig.complete(operation));
        assert_eq!(posted.memory, [7; 4]);
        let anything = rig.envelope(0, ANY_TAG);
        assert_eq!(rig.ranks[1].probe(anything), None);
    }
}

#[test]
fn during_a_creation_early_messages_are_kept_and_late_ones_dropped() {
    let mut rig = Rig::over_shm(2, DEFAULTS);
    let (gone, coming) = (rig.ranks[0].mint_context(), rig.ranks[0].mint_context());
    rig.ranks[1].open_context(gone);
    rig.ranks[1].close_context(gone);
    let ticket = rig.ranks[1].expect_context();
    let [dropped, kept] = [gone, coming].map(|context| {
        rig.context = context;
        rig.send_as(Mode::Synchronous, 0, 1, 0, vec![1, 2, 3])
    });
    rig.complete(&dropped);
    assert!(!rig.is_complete(&kept));
    rig.ranks[1].open_context(coming);
    rig.ranks[1].settle(ticket);
    rig.expect(1, 0, 0, &kept.memory);
}
