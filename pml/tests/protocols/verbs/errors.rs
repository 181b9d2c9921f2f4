//! Failures name the host, the device, the numbers and the remedy.

use std::time::{Duration, Instant};

use weft_fabric::sim::Network;
use weft_os::net::host_name;
use weft_pmi::{Client, HostMap, Job};
use weft_pml::Mode;

use super::stand_in::{Cluster, Conditions, Device, Port};
use super::{AS_IS, Lab, Tune, infiniband, process, roce};

const IMPATIENT: Tune = &|options| options.verbs.silence_limit = Duration::from_millis(100);

#[track_caller]
fn assert_names(message: &str, expected: &[&str]) {
    for words in expected.iter().chain([&host_name().as_str()]) {
        assert!(message.contains(words), "no `{words}` in: {message}");
    }
}

fn refusal(conditions: Conditions, devices: &[Device], tune: Tune) -> String {
    let (cluster, client) = (Cluster::new(conditions, [devices.to_vec()]), Client::alone().unwrap());
    let job = Job { size: 2, hosts: HostMap::cyclic(2, 2), ..client.job().clone() };
    let opened = process::open(&cluster, &client, &job, Network::new(0, 2).exchange(0), tune);
    opened.err().expect("it cannot open").to_string()
}

/// Of rank 0, once it has sent to rank 1.
fn fault(mut lab: Lab) -> String {
    let (_send, start) = (lab.rig.send_as(Mode::Synchronous, 0, 1, 0, vec![0; 8]), Instant::now());
    while lab.rig.ranks[0].fault().is_none() {
        assert!(start.elapsed().as_secs() < 60, "nothing failed");
        (0..1000).for_each(|_| _ = lab.rig.ranks[0].progress());
        std::thread::sleep(Duration::from_millis(1));
    }
    lab.rig.ranks[0].fault().unwrap().to_string()
}

#[test]
fn a_locked_memory_limit_of_64_kib() {
    let message = refusal(Conditions { locked_bytes: 64 << 10, ..Conditions::CALM }, &[infiniband()], AS_IS);
    assert_names(&message, &["mlx5_0", "cannot pin", "64 KiB", "ulimit -l"]);
}

#[test]
fn no_port_that_works() {
    let down = Device::new("mlx5_0", Port { is_active: false, ..Port::infiniband() });
    assert_names(&refusal(Conditions::CALM, &[down], AS_IS), &["mlx5_0:1 is down", "cable"]);
    let corrupt = refusal(Conditions::CALM, &[Device { corrupts: true, ..roce() }], AS_IS);
    assert_names(&corrupt, &["irdma0:1", "3000 bytes came back changed", "WEFT_DEVICE"]);
    assert_names(&refusal(Conditions::CALM, &[], AS_IS), &["no InfiniBand or RoCE device", "ibv_devinfo"]);
}

#[test]
fn settings_that_the_device_cannot_follow() {
    let cases: [(Tune, &[&str]); 5] = [
        (
            &|options| options.verbs.devices = vec![("mlx4_0".to_owned(), None)],
            &["WEFT_DEVICE", "has irdma0"],
        ),
        (&|options| options.verbs.devices = vec![("irdma0".to_owned(), Some(2))], &["WEFT_DEVICE", "ports"]),
        (&|options| options.verbs.gid_index = Some(3), &["irdma0:1 has no GID 3", "WEFT_GID_INDEX"]),
        (&|options| options.verbs.partition_key = Some(0x8012), &["irdma0:1", "0x8012", "WEFT_PKEY"]),
        (&|options| options.verbs.on_demand_paging = true, &["irdma0:1", "WEFT_ON_DEMAND_PAGING"]),
    ];
    for (tune, expected) in cases {
        assert_names(
            &refusal(Conditions::CALM, &[Device { pages_on_demand: false, ..roce() }], tune),
            expected,
        );
    }
}

#[test]
fn an_exhausted_retry_count() {
    let mut lab = Lab::pair(&[infiniband()], AS_IS);
    lab.exercise();
    lab.cluster.unplug(1);
    let expected = ["rank 1", "mlx5_0:1", "LID 2", "status 12", "6 retries of 1000 ms", "WEFT_RETRY_TIMEOUT"];
    assert_names(&fault(lab), &expected);
}

#[test]
fn hosts_with_no_fabric_in_common() {
    let on_fabric = |fabric| Device::new("mlx5_0", Port { fabric, ..Port::infiniband() });
    for (others, expected) in [
        (vec![roce()], ["irdma0:1", "no ports on one fabric", "WEFT_TRANSPORT"]),
        (vec![on_fabric(1)], ["LID 1", "answered nothing", "cables"]),
        (vec![on_fabric(1), on_fabric(2)], ["LID 1", "answered nothing", "cables"]),
    ] {
        let message = fault(Lab::new(Conditions::CALM, vec![vec![infiniband()], others], IMPATIENT));
        assert_names(&message, &[&expected[..], &["rank 1", "mlx5_0:1"]].concat());
    }
}

#[test]
fn a_peer_that_only_computes_has_not_failed() {
    let mut lab = Lab::pair(&[infiniband()], &|options| options.verbs.silence_limit = Duration::from_secs(1));
    let (send, start) = (lab.rig.send(0, 1, 0, vec![7; 8]), Instant::now());
    while start.elapsed() < Duration::from_secs(3) {
        lab.rig.run(0);
        std::thread::sleep(Duration::from_millis(1));
    }
    lab.rig.expect(1, 0, 0, &send.memory);
}

#[test]
fn a_device_that_reports_its_own_failure() {
    let lab = Lab::pair(&[infiniband()], AS_IS);
    lab.cluster.break_first_device();
    assert_names(&fault(lab), &["mlx5_0:1", "local catastrophic error", "dmesg"]);
}
