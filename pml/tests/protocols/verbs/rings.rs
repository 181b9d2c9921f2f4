//! Small messages that are written straight into a busy peer's memory.

use std::time::{Duration, Instant};

use super::stand_in::{Conditions, Device, Record};
use super::{AS_IS, Lab, infiniband};
use crate::rig::pattern;

/// Enough for a peer to count as busy.
const WARM_UP: usize = 100;

fn chatter(lab: &mut Lab, from: usize, to: usize, messages: usize) -> Record {
    (0..messages).for_each(|nth| lab.pass(from, to, nth % 150));
    lab.cluster.take_record()
}

#[test]
fn a_busy_peer_writes_into_a_ring_that_is_polled_only_where_data_lands_in_order() {
    let hosts = [true, false].map(|writes_in_order| vec![Device { writes_in_order, ..infiniband() }]);
    for (from, to, expected) in [(1, 0, (1000, 0)), (0, 1, (0, 1000))] {
        let mut lab = Lab::new(Conditions::CALM, hosts.to_vec(), AS_IS);
        assert_eq!(chatter(&mut lab, from, to, 10).ring_writes(), 0);
        chatter(&mut lab, from, to, WARM_UP);
        let record = chatter(&mut lab, from, to, 1000);
        assert_eq!((record.polled_writes, record.announced_writes), expected);
        assert!(record.sends < 10, "only credit comes the other way");
    }
}

#[test]
fn the_shortcuts_through_a_ring_lose_and_reorder_nothing() {
    for (seed, writes_in_order) in (0..4).zip([true, false].into_iter().cycle()) {
        let mut lab = Lab::pair(&[Device { writes_in_order, ..infiniband() }], AS_IS);
        let (sends, receives) = crate::traffic::by_shortcuts(&mut lab.rig, seed);
        assert!(sends > 500 && receives > 300, "{sends} sends, {receives} receives");
    }
}

#[test]
fn only_so_many_peers_get_a_ring() {
    let mut lab = Lab::new(Conditions::CALM, vec![vec![infiniband()]; 6], &|options| options.verbs.rings = 3);
    let writers = (1..6).filter(|&from| chatter(&mut lab, from, 0, 2 * WARM_UP).ring_writes() > 0);
    assert_eq!(Vec::from_iter(writers), [1, 2, 3]);
}

#[test]
fn a_writer_never_laps_a_reader_that_makes_no_calls() {
    for writes_in_order in [true, false] {
        let mut lab = Lab::pair(&[Device { writes_in_order, ..infiniband() }], AS_IS);
        chatter(&mut lab, 0, 1, WARM_UP);
        for _ in 0..3 {
            let sends: Vec<_> = (0..700).map(|nth| lab.rig.send(0, 1, 0, pattern(nth, 24))).collect();
            (0..2000).for_each(|_| lab.rig.run(0));
            sends.iter().for_each(|send| lab.rig.expect(1, 0, 0, &send.memory));
            let record = lab.cluster.take_record();
            assert!(record.ring_writes() > 100 && record.not_ready > 0);
        }
    }
}

/// The pauses let the message come before, during and long after the reader's falling asleep.
#[test]
fn a_sleeper_is_woken_by_a_write_into_its_ring() {
    const LIMIT: Duration = Duration::from_secs(20);
    for writes_in_order in [true, false] {
        let mut lab = Lab::pair(&[Device { writes_in_order, ..infiniband() }], AS_IS);
        chatter(&mut lab, 0, 1, WARM_UP);
        for pause in [0, 0, 1, 5, 100, 100].map(Duration::from_millis) {
            let (receive, start) = (lab.rig.receive(1, 0, 0, 8), Instant::now());
            let mut reader = std::mem::take(&mut lab.rig.ranks[1]);
            std::thread::scope(|scope| {
                let sleeper = scope.spawn(|| {
                    while reader.take(receive.key).is_none() {
                        assert!(start.elapsed() < LIMIT, "nothing woke the reader");
                        let mut sleep = reader.fabric().unwrap().announce_sleep();
                        if !reader.progress() && reader.fabric().unwrap().prepare_sleep(&mut sleep) {
                            sleep.until_woken(LIMIT);
                        }
                    }
                });
                let mut send = None;
                while !sleeper.is_finished() {
                    if start.elapsed() >= pause {
                        send.get_or_insert_with(|| lab.rig.send(0, 1, 0, pattern(1, 8)));
                    }
                    lab.rig.run(0);
                    std::thread::sleep(Duration::from_micros(100));
                }
            });
            lab.rig.ranks[1] = reader;
            assert_eq!(receive.memory, pattern(1, 8));
            assert_eq!(lab.cluster.take_record().ring_writes(), 1);
        }
    }
}
