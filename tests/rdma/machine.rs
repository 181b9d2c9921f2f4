//! The devices and the wire of `ci/rdma-rig`. Each change is undone when its guard is dropped.

use weft_tests::{Run, wait_until};

use crate::LIMIT;

pub const HOST: &str = "soft-roce";

fn shell(script: &str) -> String {
    Run::new("sh").args(["-ec", &format!("PATH=$PATH:/usr/sbin; {script}")]).run().success().stdout
}

fn port_file(device: &str, name: &str) -> String {
    std::fs::read_to_string(format!("/sys/class/infiniband/{device}/ports/1/{name}")).unwrap()
}

/// How many packets each device sends during `work`.
pub fn packets_during<const N: usize>(devices: [&str; N], work: impl FnOnce()) -> [u64; N] {
    let read = || {
        // The kernel keeps what it has read of the counters for 10 ms.
        std::thread::sleep(std::time::Duration::from_millis(15));
        devices.map(|device| port_file(device, "hw_counters/sent_pkts").trim().parse::<u64>().unwrap())
    };
    let before = read();
    work();
    let after = read();
    std::array::from_fn(|nth| after[nth] - before[nth])
}

pub fn reliable_connections() -> usize {
    shell("rdma resource show qp").matches(" type RC ").count()
}

fn await_port(device: &str, state: &str) {
    assert!(wait_until(LIMIT, || port_file(device, "state").contains(state)), "{device} is not {state}");
}

pub struct SecondDevice(());

impl SecondDevice {
    pub fn add() -> SecondDevice {
        shell("rdma link add rxe1 type rxe netdev wire1");
        await_port("rxe1", "ACTIVE");
        SecondDevice(())
    }
}

impl Drop for SecondDevice {
    fn drop(&mut self) {
        shell("rdma link delete rxe1");
    }
}

/// It hits only the packets between the two devices, in both directions.
pub struct Loss(());

impl Loss {
    pub fn percent(percent: u32) -> Loss {
        shell(&format!(
            "for end in 0 1; do tc qdisc add dev wire$end root netem limit 100000 loss {percent}%; done"
        ));
        Loss(())
    }

    pub fn dropped(&self) -> u64 {
        let report = shell("tc -s qdisc show");
        let counts = report.split("(dropped ").skip(1).map(|rest| rest.split(',').next().unwrap());
        counts.map(|count| count.parse::<u64>().unwrap()).sum()
    }
}

impl Drop for Loss {
    fn drop(&mut self) {
        shell("for end in 0 1; do tc qdisc delete dev wire$end root; done");
    }
}

pub struct PortDown(());

impl PortDown {
    pub fn begin() -> PortDown {
        shell("ip link set wire0 down");
        await_port("rxe0", "DOWN");
        PortDown(())
    }
}

impl Drop for PortDown {
    fn drop(&mut self) {
        shell("ip link set wire0 up");
        await_port("rxe0", "ACTIVE");
    }
}
