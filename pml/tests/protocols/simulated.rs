//! What only a simulated network can show: many seeds, many ranks, floods, strangers and deaths.

use weft_pml::Mode;

use crate::memory::held_bytes;
use crate::rig::{Operation, Rig, pattern};
use crate::{conformance, traffic};

#[test]
fn a_thousand_seeds_lose_nothing_reorder_nothing_and_leave_nothing_queued() {
    for seed in 0..1000 {
        let (mut rig, network) = Rig::over_sim(2 + seed as u32 % 4, seed);
        traffic::exchange(&mut rig, seed, 250);
        rig.run_until(|rig| rig.ranks.iter().all(|pml| pml.is_settled()) && network.is_quiet());
        assert_eq!(network.posted_receives(), 0, "seed {seed}");
    }
}

#[test]
fn small_sends_just_before_finalize_arrive() {
    (0..100)
        .for_each(|seed| conformance::small_sends_survive_their_sender(&|size| Rig::over_sim(size, seed).0));
}

#[test]
fn each_of_4096_ranks_pays_only_for_the_peers_that_it_talks_to() {
    const SIZE: usize = 4096;
    let before = held_bytes();
    let (mut rig, network) = Rig::over_sim(SIZE as u32, 7);
    for (distance, bytes) in [(1, 8), (64, 3000), (SIZE / 2, 70_000)] {
        let receives: Vec<_> =
            (0..SIZE).map(|rank| rig.receive((rank + distance) % SIZE, rank, 0, bytes)).collect();
        let sends: Vec<_> =
            (0..SIZE).map(|rank| rig.send(rank, (rank + distance) % SIZE, 0, pattern(rank, bytes))).collect();
        for (send, receive) in sends.iter().zip(&receives) {
            rig.complete(send);
            rig.complete(receive);
            assert!(send.memory == receive.memory);
        }
    }
    assert!((0..SIZE as u32).all(|index| network.contacts(index) == (3, 3)));
    let per_rank = (held_bytes() - before) / SIZE as isize;
    assert!(per_rank < 128 << 10, "{per_rank} bytes for each rank");
}

/// Each sender has one send at a time, as with `MPI_Send`. The receiver polls far more often than it receives.
#[test]
fn a_flood_of_blocking_sends_leaves_the_receivers_memory_bounded() {
    const SENDERS: usize = 15;
    const MESSAGES: usize = 1500;
    const BYTES: usize = 4000;
    let (mut rig, _network) = Rig::over_sim(1 + SENDERS as u32, 3);
    let mut senders: Vec<(usize, Option<Operation>)> = (0..SENDERS).map(|_| (0, None)).collect();
    let (before, mut most) = (held_bytes(), 0);
    let mut send_more = |rig: &mut Rig| {
        for (rank, (sent, current)) in (1..).zip(&mut senders) {
            current.take_if(|send| rig.ranks[rank].take(send.key).is_some());
            if current.is_none() && *sent < MESSAGES {
                *current = Some(rig.send(rank, 0, 0, pattern(rank + *sent, BYTES)));
                *sent += 1;
            }
        }
        most = most.max(held_bytes() - before);
    };
    for _ in 0..5000 {
        send_more(&mut rig);
        rig.run_all(1);
    }
    for (nth, rank) in (0..MESSAGES).flat_map(|nth| (1..=SENDERS).map(move |rank| (nth, rank))) {
        let receive = rig.receive(0, rank, 0, BYTES);
        rig.run_until(|rig| {
            send_more(rig);
            rig.ranks[0].take(receive.key).is_some()
        });
        assert!(receive.memory == pattern(rank + nth, BYTES));
    }
    // The credit of each sender, about 1 MiB, is used up; unchecked, the flood would be six times that.
    assert!((SENDERS << 19..SENDERS * (3 << 19)).contains(&(most as usize)), "{most} bytes were held");
}

#[test]
fn datagrams_from_strangers_are_dropped() {
    let (mut rig, network) = Rig::over_sim(2, 5);
    // But for the key, the last is a good first frame from rank 0.
    let forged = [7, 3 << 32, 1, 0, 0, 0x55].map(u64::to_le_bytes).concat();
    for datagram in [Vec::new(), b"GET / HTTP/1.0\r\n\r\n".to_vec(), forged] {
        network.intrude(1, datagram);
    }
    rig.run_until(|_| network.is_quiet());
    let send = rig.send(0, 1, 0, vec![1; 8]);
    rig.expect(1, 0, 0, &send.memory);
}

#[test]
fn a_peer_that_dies_is_reported_and_not_waited_for() {
    for (seed, bytes) in (0..30).zip([8, 4000, 200_000].into_iter().cycle()) {
        let (mut rig, network) = Rig::over_sim(2, seed);
        network.kill(1);
        let _send = rig.send_as(Mode::Synchronous, 0, 1, 0, vec![0; bytes]);
        (0..2000).for_each(|_| _ = rig.ranks[0].progress());
        let fault = rig.ranks[0].fault().expect("the send has failed").to_string();
        assert!(fault.contains("over sim") && fault.contains("the peer is gone"), "{fault}");
    }
}
