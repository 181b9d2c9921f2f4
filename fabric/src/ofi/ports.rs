//! The RDMA devices that the `verbs` provider may take. Where it finds none, libfabric does not say why.

use std::fs;
use std::path::Path;

use crate::FabricError;

struct Port {
    device: String,
    number: u8,
    state: String,
}

fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into()).collect();
    names.sort();
    names
}

fn host_ports() -> Vec<Port> {
    let (class, mut ports) = (Path::new("/sys/class/infiniband"), Vec::new());
    for device in names_in(class) {
        let directory = class.join(&device).join("ports");
        for number in names_in(&directory).iter().filter_map(|name| name.parse::<u8>().ok()) {
            // It reads like `4: ACTIVE`.
            let text = fs::read_to_string(directory.join(format!("{number}/state"))).unwrap_or_default();
            let state = text.split_whitespace().last().unwrap_or("unknown").to_lowercase();
            ports.push(Port { device: device.clone(), number, state });
        }
    }
    ports
}

/// The devices with an active port among those `wanted`, which are all if there are none.
pub fn usable_devices(
    wanted: &[(String, Option<u8>)],
    has_address: bool,
) -> Result<Vec<String>, FabricError> {
    choose(&host_ports(), wanted, has_address).map_err(|(cause, remedy)| FabricError::Unusable {
        transport: "ofi:verbs".to_owned(),
        cause,
        remedy,
    })
}

fn choose(
    ports: &[Port],
    wanted: &[(String, Option<u8>)],
    has_address: bool,
) -> Result<Vec<String>, (String, &'static str)> {
    let describe = |ports: &[&Port]| {
        let each = ports.iter().map(|Port { device, number, state }| format!("{device}:{number} is {state}"));
        each.collect::<Vec<_>>().join(", ")
    };
    if ports.is_empty() {
        return Err((
            "there is no RDMA device".to_owned(),
            "load its driver, or set WEFT_TRANSPORT=shm,ofi:tcp",
        ));
    }
    let is_wanted = |port: &&Port| {
        let names = |(name, number): &(_, Option<u8>)| {
            *name == port.device && number.is_none_or(|n| n == port.number)
        };
        wanted.is_empty() || wanted.iter().any(names)
    };
    let (named, others): (Vec<_>, Vec<_>) = ports.iter().partition(is_wanted);
    if named.is_empty() {
        let list = weft_os::settings::DEVICE.text();
        return Err((
            format!("no port matches {list}; {}", describe(&others)),
            "correct WEFT_DEVICE, or unset it",
        ));
    }
    let is_active = |port: &&&Port| port.state == "active";
    let devices: Vec<_> = named.iter().filter(is_active).map(|port| port.device.clone()).collect();
    if devices.is_empty() {
        return Err((describe(&named), "check the cable, the switch and, on InfiniBand, the subnet manager"));
    }
    match others.iter().filter(is_active).find(|port| devices.contains(&port.device) && !has_address) {
        Some(Port { device, .. }) => Err((
            format!(
                "{device} has several active ports, which libfabric tells apart only by their IP addresses"
            ),
            "name the port's interface in WEFT_IFACE",
        )),
        None => Ok(devices),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_devices_with_a_wanted_and_active_port_are_usable() {
        let ports =
            [("a", 1, "down"), ("b", 1, "active"), ("b", 2, "active"), ("c", 1, "active"), ("c", 2, "init")]
                .map(|(device, number, state)| Port {
                    device: device.to_owned(),
                    number,
                    state: state.to_owned(),
                });
        let pick = |name: &str, port, has_address| choose(&ports, &[(name.to_owned(), port)], has_address);
        assert_eq!(choose(&ports, &[], false).unwrap(), ["b", "b", "c"]);
        assert_eq!(pick("c", Some(1), false).unwrap(), ["c"]);
        assert_eq!(pick("c", Some(2), false).unwrap_err().0, "c:2 is init");
        assert!(pick("d", None, false).unwrap_err().1.contains("WEFT_DEVICE"));
        assert!(pick("b", Some(2), false).unwrap_err().1.contains("WEFT_IFACE"));
        assert_eq!(pick("b", Some(2), true).unwrap(), ["b"]);
    }
}
