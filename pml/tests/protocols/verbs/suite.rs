//! The conformance suite and random traffic, on every kind of card and with every budget.

use weft_pmi::HostMap;

use super::stand_in::{Cluster, Conditions, Device, Port, Record};
use super::{AS_IS, Lab, Tune, infiniband, rig_on, roce};
use crate::{conformance, traffic};

const LOSSY: Conditions = Conditions { loss_per_mille: 10, ..Conditions::CALM };

fn conforms(conditions: Conditions, devices: &[Device], tune: Tune) -> Record {
    let cluster = Cluster::new(conditions, vec![devices.to_vec(); 4]);
    conformance::conforms(&|size| rig_on(&cluster, HostMap::cyclic(size, size), tune));
    cluster.take_record()
}

#[test]
fn infiniband_conforms() {
    let record = conforms(LOSSY, &[infiniband()], AS_IS);
    assert!(record.polled_writes > 0 && !record.reads.is_empty());
}

#[test]
fn roce_without_data_in_order_conforms() {
    let record = conforms(LOSSY, &[Device { writes_in_order: false, ..roce() }], AS_IS);
    assert!(record.announced_writes > 0 && record.polled_writes == 0);
}

#[test]
fn a_modest_card_conforms() {
    let port = Port { needs_grh: true, mtu_bytes: 2048, message_bytes: 1 << 16, ..Port::infiniband() };
    let device = Device { inline_bytes: 0, reads_at_once: 1, ..Device::new("mthca0", port) };
    assert_eq!(conforms(LOSSY, &[device], AS_IS).inline, 0);
}

#[test]
fn datagrams_alone_conform() {
    let record = conforms(LOSSY, &[infiniband()], &|options| options.verbs.queue_pairs = 0);
    assert!(record.requests == 0 && record.lost_datagrams > 0);
}

#[test]
fn little_locked_memory_is_enough_to_conform() {
    conforms(Conditions { locked_bytes: 1 << 20, ..LOSSY }, &[infiniband()], AS_IS);
}

#[test]
fn random_traffic_survives_every_mix_of_cards_and_budgets() {
    for seed in 0..48 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (kind, rails) = (if random.bool() { infiniband() } else { roce() }, random.usize(1..=2));
        let queue_pairs = [0, 1, 2, 1000][seed as usize % 4];
        let mut card = |name| Device {
            name,
            writes_in_order: random.bool(),
            inline_bytes: [0, 64, 128, 512, 512][random.usize(..5)],
            reads_at_once: random.u8(1..=16),
            ..kind.clone()
        };
        let hosts = (0..2 + seed % 3).map(|_| ["a", "b"][..rails].iter().copied().map(&mut card).collect());
        let tune: Tune = &|options| options.verbs.queue_pairs = queue_pairs;
        let mut lab = Lab::new(Conditions { seed, ..LOSSY }, hosts.collect(), tune);
        traffic::exchange(&mut lab.rig, seed, 700);
    }
}
