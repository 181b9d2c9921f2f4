//! The settings of the `verbs` transport.

use std::time::Duration;

use weft_os::settings::{self, Setting, SettingError};

use super::sys::Api;

#[derive(Clone)]
pub struct Options {
    /// The system's libibverbs if `None`.
    pub api: Option<&'static Api>,
    /// Devices by name, each with one port or all. If there are none, every device may be used.
    pub devices: Vec<(String, Option<u8>)>,
    pub gid_index: Option<u8>,
    pub partition_key: Option<u16>,
    pub service_level: u8,
    pub traffic_class: u8,
    pub mtu_bytes: u16,
    pub retry_timeout: Duration,
    /// How long a peer's port may answer nothing.
    pub silence_limit: Duration,
    /// For all the ranks of a host.
    pub queue_pairs: u32,
    pub rings: u32,
    pub relaxed_ordering: bool,
    pub on_demand_paging: bool,
}

impl Options {
    pub fn from_settings() -> Result<Options, SettingError> {
        let bad_devices = || settings::DEVICE.invalid("a list such as mlx5_0 or mlx5_0:1,mlx5_1:1");
        Ok(Options {
            api: None,
            devices: parse_devices(&settings::DEVICE.text()).ok_or_else(bad_devices)?,
            gid_index: unless_auto(&settings::GID_INDEX, "auto, or a number from 0 to 255")?,
            partition_key: unless_auto(&settings::PKEY, "auto, or a number from 0 to 0xffff")?,
            service_level: settings::SERVICE_LEVEL.number(0..=15)? as u8,
            traffic_class: settings::TRAFFIC_CLASS.number(0..=255)? as u8,
            mtu_bytes: settings::MTU.choice(&[("1024", 1024), ("2048", 2048), ("4096", 4096)])?,
            retry_timeout: Duration::from_millis(settings::RETRY_TIMEOUT.number(1..=3_600_000)?),
            silence_limit: settings::HOST_TIMEOUT.seconds()?,
            queue_pairs: settings::QUEUE_PAIRS.number(0..=1 << 24)? as u32,
            rings: settings::RDMA_RINGS.number(0..=64)? as u32,
            relaxed_ordering: settings::RELAXED_ORDERING.flag()?,
            on_demand_paging: settings::ON_DEMAND_PAGING.flag()?,
        })
    }

    /// Whether something was asked for that another transport would ignore, so that none may stand in.
    pub(crate) fn rules_out_others(&self) -> bool {
        self.partition_key.is_some() || self.gid_index.is_some() || self.on_demand_paging
    }
}

fn parse_devices(list: &str) -> Option<Vec<(String, Option<u8>)>> {
    let parse = |entry: &str| match entry.split_once(':') {
        Some((name, port)) => Some((name.trim().to_owned(), Some(port.trim().parse().ok()?))),
        None => Some((entry.to_owned(), None)),
    };
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(parse).collect()
}

/// A decimal or hexadecimal number.
fn unless_auto<T: TryFrom<u32>>(setting: &Setting, expected: &str) -> Result<Option<T>, SettingError> {
    let text = setting.text().to_ascii_lowercase();
    let number = match text.strip_prefix("0x") {
        _ if text == "auto" => return Ok(None),
        Some(digits) => u32::from_str_radix(digits, 16),
        None => text.parse(),
    };
    number.ok().and_then(|number| number.try_into().ok()).map(Some).ok_or_else(|| setting.invalid(expected))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_are_listed_with_or_without_a_port() {
        let expected = vec![("mlx5_0".to_owned(), Some(2)), ("rxe1".to_owned(), None)];
        assert_eq!(parse_devices(" mlx5_0 : 2, rxe1,"), Some(expected));
        assert_eq!(parse_devices("mlx5_0:one"), None);
    }

    #[test]
    fn a_key_is_decimal_or_hexadecimal() {
        let key = |default| unless_auto::<u16>(&Setting { name: "WEFT_NEVER_SET", default, meaning: "" }, "");
        assert_eq!([key("0X80aB"), key("17"), key("Auto")], [Ok(Some(0x80ab)), Ok(Some(17)), Ok(None)]);
        assert!(key("0x10000").is_err());
    }
}
