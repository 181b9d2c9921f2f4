//! Large messages: read in place, in pieces, over the right ports and with the right flags.

use std::collections::BTreeMap;

use weft_fabric::verbs::sys::{IBV_ACCESS_ON_DEMAND, IBV_ACCESS_RELAXED_ORDERING};

use super::stand_in::{Conditions, Device, HDR, Port};
use super::{AS_IS, LARGE, Lab, infiniband};
use crate::rig::pattern;

#[test]
fn a_message_goes_from_buffer_to_buffer_in_pieces_that_the_port_takes() {
    const PIECE: usize = 1 << 16;
    let port = Port { message_bytes: PIECE as u32, ..Port::infiniband() };
    let mut lab = Lab::pair(&[Device::new("mlx5_0", port)], AS_IS);
    let bytes = 5 * LARGE + 3;
    let (send, receive) = (lab.rig.send(0, 1, 0, pattern(1, bytes)), lab.rig.receive(1, 0, 0, bytes));
    [&send, &receive].iter().for_each(|operation| _ = lab.rig.complete(operation));
    assert!(send.memory == receive.memory);
    let [from, to] = [&send, &receive].map(|operation| operation.memory.as_ptr() as usize);
    let record = lab.cluster.take_record();
    let pieces = (0..bytes).step_by(PIECE).map(|at| (from + at, to + at, PIECE.min(bytes - at)));
    assert!(record.reads.iter().map(|read| (read.from, read.to, read.bytes)).eq(pieces));
    assert!(record.longest_send_list > 1);
}

#[test]
fn the_pieces_suit_the_senders_port_too() {
    let port = |message_bytes| vec![Device::new("mlx5_0", Port { message_bytes, ..Port::infiniband() })];
    let record = Lab::new(Conditions::CALM, vec![port(1 << 16), port(1 << 30)], AS_IS).exercise();
    assert_eq!(record.reads.iter().map(|read| read.bytes).max(), Some(1 << 16));
}

#[test]
fn only_ports_that_are_equally_fast_and_near_share_a_message() {
    let second = Device { name: "mlx5_1", ..infiniband() };
    let faster = Device::new("mlx5_1", Port { speed: HDR, ..Port::infiniband() });
    for (other, expected) in [
        (second.clone(), &[("mlx5_0", LARGE), ("mlx5_1", LARGE)][..]),
        (Device { is_near: false, ..second }, &[("mlx5_0", 2 * LARGE)]),
        (faster, &[("mlx5_1", 2 * LARGE)]),
    ] {
        let mut shares = BTreeMap::new();
        for read in Lab::pair(&[infiniband(), other], AS_IS).exercise().reads {
            *shares.entry(read.device).or_default() += read.bytes;
        }
        assert_eq!(Vec::from_iter(shares), expected);
    }
}

#[test]
fn two_ports_of_one_device_share_a_message() {
    let mut lab = Lab::pair(&[Device { ports: vec![Port::infiniband(); 2], ..infiniband() }], AS_IS);
    let paths = lab.exercise().paths.into_iter().filter(|path| path.connection.is_some());
    assert_eq!(Vec::from_iter(paths.map(|path| path.port)), [1, 2]);
}

/// The stand-in itself refuses relaxed ordering for memory that is polled.
#[test]
fn ordering_is_relaxed_and_paging_on_demand_as_the_settings_say() {
    const FLAGS: u32 = IBV_ACCESS_RELAXED_ORDERING | IBV_ACCESS_ON_DEMAND;
    let by_default = Lab::pair(&[infiniband()], AS_IS);
    let turned_round = Lab::pair(&[infiniband()], &|options| {
        (options.verbs.relaxed_ordering, options.verbs.on_demand_paging) = (false, true);
    });
    for (mut lab, expected) in
        [(by_default, IBV_ACCESS_RELAXED_ORDERING), (turned_round, IBV_ACCESS_ON_DEMAND)]
    {
        let record = lab.exercise();
        assert_eq!(record.access & FLAGS, expected);
        assert!(!record.reads.is_empty());
        assert!(record.reads.iter().flat_map(|read| read.access).all(|access| access & FLAGS == expected));
    }
}

#[test]
fn a_message_beyond_the_locked_memory_limit_arrives() {
    let conditions = Conditions { locked_bytes: 4 * LARGE, ..Conditions::CALM };
    for is_limit_known in [true, false] {
        let mut lab = Lab::new(conditions, vec![vec![infiniband()]; 2], &|options| {
            options.pinning.limit_bytes.take_if(|_| !is_limit_known);
        });
        lab.pass(0, 1, 5 * LARGE);
        assert!(lab.cluster.take_record().reads.is_empty());
        lab.pass(0, 1, LARGE / 4);
        assert!(!lab.cluster.take_record().reads.is_empty());
    }
}
