//! Making connections, keeping to the budget, and posting thriftily.

use weft_pmi::HostMap;

use super::stand_in::{Cluster, Conditions, Device};
use super::{AS_IS, LARGE, Lab, Tune, infiniband, rig_on};
use crate::rig::{Rig, pattern};

/// What a rank has on each port without any connection: one for datagrams, and one for pings.
const IDLE_QUEUE_PAIRS: usize = 2;

fn all_to_all(rig: &mut Rig, bytes: usize) {
    let size = rig.ranks.len();
    let pairs = (0..size * size).map(|pair| (pair / size, pair % size)).filter(|(from, to)| from != to);
    let sends: Vec<_> =
        pairs.map(|(from, to)| (rig.send(from, to, 0, pattern(from + to, bytes)), to)).collect();
    for (send, to) in &sends {
        rig.expect(*to, send.rank, 0, &send.memory);
        rig.complete(send);
    }
}

#[test]
fn a_connection_is_made_on_first_use_only() {
    let mut lab = Lab::new(Conditions::CALM, vec![vec![infiniband()]; 3], AS_IS);
    lab.pass(0, 1, 8);
    assert_eq!([0, 1, 2].map(|host| lab.cluster.queue_pairs_on(host) - IDLE_QUEUE_PAIRS), [1, 1, 0]);
}

#[test]
fn ranks_that_all_start_at_once_get_one_connection_for_each_pair() {
    for seed in 0..40 {
        let conditions = Conditions { seed, loss_per_mille: 100 * (seed % 2) as u16, ..Conditions::CALM };
        let mut lab = Lab::new(conditions, vec![vec![infiniband()]; 3], AS_IS);
        all_to_all(&mut lab.rig, 8);
        assert_eq!([0, 1, 2].map(|host| lab.cluster.queue_pairs_on(host) - IDLE_QUEUE_PAIRS), [2; 3]);
        assert_eq!(lab.cluster.take_record().sends, 6, "seed {seed}");
    }
}

#[test]
fn a_host_keeps_to_its_budget_and_to_half_of_the_device() {
    const RANKS_PER_HOST: usize = 4;
    for (setting, device_limit, most) in [(12, 1000, 12), (1000, 32, 16)] {
        let device = Device { queue_pairs: device_limit, ..infiniband() };
        let cluster = Cluster::new(Conditions::CALM, vec![vec![device]; 3]);
        let tune: Tune = &|options| options.verbs.queue_pairs = setting;
        let mut rig = rig_on(&cluster, HostMap::cyclic(3 * RANKS_PER_HOST as u32, 3), tune);
        [8, 20_000].into_iter().for_each(|bytes| all_to_all(&mut rig, bytes));
        let connections = cluster.take_record().peak_queue_pairs - RANKS_PER_HOST * IDLE_QUEUE_PAIRS;
        assert!((most / 2..=most).contains(&connections), "{connections} of {most}");
    }
}

#[test]
fn a_busy_peer_gets_a_connection_after_an_all_to_all() {
    let tune: Tune = &|options| options.verbs.queue_pairs = 4;
    let mut lab = Lab::new(Conditions::CALM, vec![vec![infiniband()]; 8], tune);
    all_to_all(&mut lab.rig, 8);
    let peer = (1..8).find(|&peer| lab.route(0, peer).contains("datagrams")).expect("the budget is spent");
    lab.pass(0, peer, LARGE);
    assert!(!lab.route(0, peer).contains("datagrams"));
    assert!(!lab.cluster.take_record().reads.is_empty());
}

#[test]
fn datagrams_take_over_when_others_have_used_up_the_device() {
    let cluster = Cluster::new(Conditions::CALM, vec![vec![Device { queue_pairs: 8, ..infiniband() }]; 4]);
    let mut jobs = [(); 3].map(|()| rig_on(&cluster, HostMap::cyclic(4, 4), AS_IS));
    jobs.iter_mut().for_each(|rig| all_to_all(rig, 20_000));
    assert_eq!(cluster.take_record().peak_queue_pairs, 8);
}

#[test]
fn small_sends_are_inline_seldom_signalled_and_taken_in_batches() {
    const MESSAGES: usize = 2000;
    let mut lab = Lab::pair(&[infiniband()], &|options| options.verbs.rings = 0);
    lab.pass(0, 1, 8);
    lab.cluster.take_record();
    let sends: Vec<_> = (0..MESSAGES).map(|nth| lab.rig.send(0, 1, 0, pattern(nth, 8))).collect();
    (0..200).for_each(|_| lab.rig.run(0));
    sends.iter().for_each(|send| lab.rig.expect(1, 0, 0, &send.memory));
    let record = lab.cluster.take_record();
    assert!(record.sends >= MESSAGES && record.inline == record.requests);
    assert!(record.signalled <= record.requests / 8, "{} were signalled", record.signalled);
    assert!(record.most_polled >= 8 && record.longest_receive_list >= 8);
}

#[test]
fn peers_that_make_no_calls_hold_up_no_others() {
    for locked_bytes in [usize::MAX, 8 << 20] {
        let mut lab =
            Lab::new(Conditions { locked_bytes, ..Conditions::CALM }, vec![vec![infiniband()]; 5], AS_IS);
        (1..5).for_each(|peer| lab.pass(0, peer, 8));
        let _held: Vec<_> = (0..900).map(|nth| lab.rig.send(0, 2 + nth % 3, 0, pattern(nth, 1000))).collect();
        (0..2000).for_each(|_| lab.rig.run(0));
        let (send, receive) = (lab.rig.send(0, 1, 0, pattern(1, 1000)), lab.rig.receive(1, 0, 0, 1000));
        lab.rig.complete_with(&[0, 1], &receive);
        assert!(send.memory == receive.memory);
    }
}
