//! Which device, port and GID are used, and that the settings reach the calls.

use std::collections::BTreeSet;
use std::time::Duration;

use weft_fabric::verbs::sys::{IBV_GID_TYPE_ROCE_V1 as V1, IBV_GID_TYPE_ROCE_V2 as V2};

use super::stand_in::Address::{LinkLocal, V4, V6};
use super::stand_in::{Conditions, Device, HDR, Path, Port};
use super::{AS_IS, Lab, Tune, infiniband, roce};

fn on_fabric(name: &'static str, fabric: u8) -> Device {
    Device::new(name, Port { fabric, ..Port::infiniband() })
}

fn fast(mut device: Device) -> Device {
    device.ports[0].speed = HDR;
    device
}

fn far(device: Device) -> Device {
    Device { is_near: false, ..device }
}

/// The devices whose connections carried anything between two hosts.
fn used(first: &[Device], second: &[Device], tune: Tune) -> Vec<&'static str> {
    let record = Lab::new(Conditions::CALM, vec![first.to_vec(), second.to_vec()], tune).exercise();
    let connections = record.paths.iter().filter(|path| path.connection.is_some());
    Vec::from_iter(BTreeSet::from_iter(connections.map(|path| path.device)))
}

#[test]
fn a_fast_card_far_away_beats_a_slow_one_nearby() {
    let devices = [roce(), far(fast(infiniband()))];
    assert_eq!(used(&devices, &devices, AS_IS), ["mlx5_0"]);
}

#[test]
fn the_nearer_of_two_equal_cards_wins_whatever_the_hosts_call_them() {
    let first = [far(on_fabric("mlx5_0", 0)), on_fabric("mlx5_1", 0)];
    let second = [on_fabric("ibp1s0", 0), far(on_fabric("ibp2s0", 0))];
    assert_eq!(used(&first, &second, AS_IS), ["ibp1s0", "mlx5_1"]);
}

#[test]
fn a_fabric_in_common_counts_for_more_than_speed() {
    let first = [fast(on_fabric("storage", 1)), on_fabric("ours", 0)];
    let second = [fast(on_fabric("backup", 2)), on_fabric("theirs", 0)];
    assert_eq!(used(&first, &second, AS_IS), ["ours", "theirs"]);
    assert_eq!(used(&[fast(infiniband()), roce()], &[roce()], AS_IS), ["irdma0"]);
}

/// Both of a host's ports have the same LID and queue-pair numbers, so a packet that is meant for one
/// and sent on the other's fabric still gets an answer.
#[test]
fn two_fabrics_that_look_alike_may_be_cabled_crosswise() {
    let (first, second) = ([on_fabric("a", 0), on_fabric("b", 1)], [on_fabric("c", 1), on_fabric("d", 0)]);
    assert_eq!(used(&first, &second, AS_IS), ["a", "b", "c", "d"]);
}

#[test]
fn roce_ports_pair_up_by_subnet() {
    let on_subnet =
        |name, subnet| Device::new(name, Port { gids: vec![(3, V2, V4(subnet))], ..Port::roce() });
    let (first, second) = ([on_subnet("a", 1), on_subnet("b", 2)], [on_subnet("c", 2), on_subnet("d", 3)]);
    assert_eq!(used(&first, &second, AS_IS), ["b", "c"]);
}

#[test]
fn a_port_that_is_down_or_corrupts_data_is_passed_over() {
    let down = Device::new("bad", Port { is_active: false, ..Port::infiniband() });
    for bad in [down, Device { name: "bad", corrupts: true, ..infiniband() }] {
        let devices = [fast(bad), infiniband()];
        assert_eq!(used(&devices, &devices, AS_IS), ["mlx5_0"]);
    }
}

#[test]
fn the_user_may_name_a_worse_device_or_one_port() {
    let devices = [fast(infiniband()), Device { ports: vec![Port::roce(); 2], ..roce() }];
    let mut lab =
        Lab::pair(&devices, &|options| options.verbs.devices = vec![("irdma0".to_owned(), Some(2))]);
    let ports = BTreeSet::from_iter(lab.exercise().paths.iter().map(|path| (path.device, path.port)));
    assert_eq!(Vec::from_iter(ports), [("irdma0", 2)]);
    assert!(lab.route(0, 1).starts_with("irdma0:2 (RoCE v2, 10.0."));
}

#[test]
fn a_gid_is_chosen_by_type_and_address_unless_the_user_names_one() {
    let mixed = [(0, V1, LinkLocal), (1, V2, LinkLocal), (2, V1, V4(0)), (6, V2, V6), (9, V2, V4(0))];
    for (gids, named, expected) in [
        (&mixed[..], None, 9),
        (&mixed[..4], None, 6),
        (&mixed[..3], None, 1),
        (&[(1, V2, V4(0)), (2, V2, V6), (3, V1, V4(0))], None, 1),
        (&mixed, Some(2), 2),
    ] {
        let device = Device::new("mlx5_0", Port { gids: gids.to_vec(), ..Port::roce() });
        let paths = Lab::pair(&[device], &|options| options.verbs.gid_index = named).exercise().paths;
        assert_eq!(Vec::from_iter(paths.iter().map(|path| path.global)), [Some((expected, 0)); 2]);
    }
}

#[test]
fn infiniband_goes_by_lid_unless_either_port_needs_a_route_header() {
    for needs in [[false, false], [true, false], [true, true]] {
        let hosts =
            needs.map(|needs_grh| vec![Device::new("mlx5_0", Port { needs_grh, ..Port::infiniband() })]);
        let paths = Lab::new(Conditions::CALM, hosts.into(), AS_IS).exercise().paths;
        assert_eq!(Vec::from_iter(paths.iter().map(|path| path.global.is_some())), [needs[0]; 2]);
    }
}

#[test]
fn the_smaller_mtu_of_two_ports_holds() {
    for queue_pairs in [0, 10] {
        let hosts =
            [4096, 2048].map(|mtu_bytes| vec![Device::new("a", Port { mtu_bytes, ..Port::infiniband() })]);
        let tune: Tune = &|options| options.verbs.queue_pairs = queue_pairs;
        let paths = Lab::new(Conditions::CALM, hosts.into(), tune).exercise().paths;
        let mtus = Vec::from_iter(paths.iter().filter_map(|path| Some(path.connection?.0)));
        assert_eq!(mtus, Vec::from_iter((queue_pairs > 0).then_some(2048)));
    }
}

#[test]
fn the_settings_reach_connections_and_datagrams() {
    let host = |keys: &[u16]| {
        vec![Device::new(
            "mlx5_0",
            Port { partition_keys: keys.into(), needs_grh: true, ..Port::infiniband() },
        )]
    };
    let hosts = vec![host(&[0x7fff, 0x8005, 0x8012]), host(&[0x7fff, 0x8012])];
    let mut lab = Lab::new(Conditions::CALM, hosts, &|options| {
        let verbs = &mut options.verbs;
        (verbs.partition_key, verbs.service_level, verbs.traffic_class) = (Some(0x12), 3, 106);
        (verbs.mtu_bytes, verbs.retry_timeout) = (2048, Duration::from_millis(67));
    });
    let path = |connection| Path {
        device: "mlx5_0",
        port: 1,
        partition_key: 0x8012,
        service_level: 3,
        global: Some((0, 106)),
        connection,
    };
    assert_eq!(Vec::from_iter(lab.exercise().paths), [None, Some((2048, 14))].map(path));
}
