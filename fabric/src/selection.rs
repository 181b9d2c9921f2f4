//! Which transports a job uses: the best that `WEFT_TRANSPORT` allows and that opens.

use weft_os::settings::{self, SettingError};
use weft_pmi::Job;

use crate::FabricError;
use crate::net::device::Device;
use crate::ofi::Ofi;

/// The transports that may be used.
#[derive(Debug, PartialEq, Eq)]
pub struct Allowed {
    pub shm: bool,
    /// Whether libfabric's `shm` provider may stand in for that.
    pub ofi_shm: bool,
    /// libfabric's providers that reach other hosts, the best first.
    pub providers: Vec<String>,
}

impl Allowed {
    pub fn from_settings() -> Result<Allowed, SettingError> {
        let has_rdma =
            || std::fs::read_dir("/sys/class/infiniband").is_ok_and(|mut devices| devices.next().is_some());
        Allowed::parse(&settings::TRANSPORT.text(), has_rdma).ok_or_else(|| {
            settings::TRANSPORT
                .invalid("a list of shm, ofi:verbs, ofi:tcp, ofi:shm or ofi:PROVIDER, with commas between")
        })
    }

    fn parse(list: &str, has_rdma: impl FnOnce() -> bool) -> Option<Allowed> {
        let mut list = list.to_ascii_lowercase();
        if list == "auto" {
            list = if has_rdma() { "shm,ofi:verbs,ofi:tcp" } else { "shm,ofi:tcp" }.to_owned();
        }
        let mut allowed = Allowed { shm: false, ofi_shm: false, providers: Vec::new() };
        for name in list.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            match (name, name.strip_prefix("ofi:")) {
                ("shm", _) => allowed.shm = true,
                (_, Some("shm")) => allowed.ofi_shm = true,
                (_, Some("") | None) => return None,
                (_, Some(provider)) => allowed.providers.push(provider.to_owned()),
            }
        }
        allowed.providers.sort_by_key(|provider| (provider == "tcp", provider != "verbs"));
        (allowed.shm || allowed.ofi_shm || !allowed.providers.is_empty()).then_some(allowed)
    }
}

/// The devices that a process needs. Every process of a job needs some, or none does.
#[derive(Default)]
pub struct Devices {
    /// For the other processes of this host, if neither `shm` nor `everywhere` serves them.
    pub within_host: Option<Box<dyn Device>>,
    pub everywhere: Option<Box<dyn Device>>,
}

impl Devices {
    pub fn open(allowed: &Allowed, job: &Job) -> Result<Devices, FabricError> {
        let mut devices = Devices::default();
        let lacks_shm = !allowed.shm && job.size > 1;
        if lacks_shm && allowed.ofi_shm {
            devices.within_host = Some(Box::new(Ofi::open("shm", None, job)?));
        }
        if job.hosts.host_count() > 1 || (lacks_shm && !allowed.ofi_shm) {
            devices.everywhere = Some(Box::new(best_provider(&allowed.providers, job)?));
        }
        Ok(devices)
    }
}

fn best_provider(providers: &[String], job: &Job) -> Result<Ofi, FabricError> {
    let (provider, worse) = providers.split_first().ok_or(FabricError::NoNetwork)?;
    // The launcher's choice is of a network for TCP. RDMA has its own, unless the user names one.
    let source = job.network_address.filter(|_| provider != "verbs" || !settings::IFACE.text().is_empty());
    match (Ofi::open(provider, source, job), worse.first()) {
        (Err(FabricError::Unusable { transport, cause, .. }), Some(next)) => {
            if job.hosts.local_index(job.me.index) == 0 {
                let host = weft_os::net::host_name();
                eprintln!("weft: {host}: falling back from {transport} to ofi:{next}: {cause}");
            }
            best_provider(worse, job)
        }
        (opened, _) => opened,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn providers(list: &str, has_rdma: bool) -> Vec<String> {
        Allowed::parse(list, || has_rdma).unwrap().providers
    }

    #[test]
    fn the_best_comes_first_however_the_list_is_written() {
        assert_eq!(providers("auto", false), ["tcp"]);
        assert_eq!(providers("AUTO", true), ["verbs", "tcp"]);
        assert_eq!(providers("OFI:TCP, ofi:cxi ,shm,ofi:verbs,", false), ["verbs", "cxi", "tcp"]);
        assert_eq!(
            Allowed::parse("ofi:shm", || true),
            Some(Allowed { shm: false, ofi_shm: true, providers: vec![] })
        );
    }

    #[test]
    fn unknown_names_are_refused() {
        for list in ["tcp", "ofi:", ",", "shm,auto"] {
            assert_eq!(Allowed::parse(list, || true), None, "{list}");
        }
    }
}
