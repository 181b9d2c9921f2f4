//! Which transports a job uses: the best that `WEFT_TRANSPORT` allows and that opens.

use weft_os::settings::{self, SettingError};
use weft_pmi::Job;

use crate::net::device::Device;
use crate::ofi::Ofi;
use crate::verbs::{self, Verbs};
use crate::{FabricError, Options};

/// The transports that may be used.
#[derive(Debug, PartialEq, Eq)]
pub struct Allowed {
    pub shm: bool,
    /// Whether libfabric's `shm` provider may stand in for that.
    pub ofi_shm: bool,
    pub verbs: bool,
    /// libfabric's providers that reach other hosts, the best first.
    pub providers: Vec<String>,
}

impl Allowed {
    pub fn from_settings() -> Result<Allowed, SettingError> {
        let has_rdma = || {
            std::fs::read_dir("/sys/class/infiniband").is_ok_and(|mut devices| devices.next().is_some())
                || !settings::DEVICE.text().is_empty()
        };
        Allowed::parse(&settings::TRANSPORT.text(), has_rdma).ok_or_else(|| {
            settings::TRANSPORT.invalid(
                "a list of shm, verbs, ofi:verbs, ofi:tcp, ofi:shm or ofi:PROVIDER, with commas between",
            )
        })
    }

    fn parse(list: &str, has_rdma: impl FnOnce() -> bool) -> Option<Allowed> {
        let mut list = list.to_ascii_lowercase();
        if list == "auto" {
            list = if has_rdma() { "shm,verbs,ofi:verbs,ofi:tcp" } else { "shm,ofi:tcp" }.to_owned();
        }
        let mut allowed = Allowed { shm: false, ofi_shm: false, verbs: false, providers: Vec::new() };
        for name in list.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            match (name, name.strip_prefix("ofi:")) {
                ("shm", _) => allowed.shm = true,
                (verbs::NAME, _) => allowed.verbs = true,
                (_, Some("shm")) => allowed.ofi_shm = true,
                (_, Some("") | None) => return None,
                (_, Some(provider)) => allowed.providers.push(provider.to_owned()),
            }
        }
        allowed.providers.sort_by_key(|provider| (provider == "tcp", provider != "verbs"));
        (allowed.shm || allowed.ofi_shm || allowed.verbs || !allowed.providers.is_empty()).then_some(allowed)
    }
}

/// The devices that a process needs. Every process of a job needs some, or none does.
#[derive(Default)]
pub(crate) struct Devices {
    /// For the other processes of this host, if neither `shm` nor `everywhere` serves them.
    pub within_host: Option<Box<dyn Device>>,
    pub everywhere: Option<Box<dyn Device>>,
    /// In place of `everywhere`.
    pub verbs: Option<Verbs>,
}

impl Devices {
    pub fn is_empty(&self) -> bool {
        self.within_host.is_none() && self.everywhere.is_none() && self.verbs.is_none()
    }

    pub fn open(options: &Options, job: &Job) -> Result<Devices, FabricError> {
        let (allowed, mut devices) = (&options.allowed, Devices::default());
        let lacks_shm = !allowed.shm && job.size > 1;
        if lacks_shm && allowed.ofi_shm {
            devices.within_host = Some(Box::new(Ofi::open("shm", None, job)?));
        }
        if job.hosts.host_count() > 1 || (lacks_shm && !allowed.ofi_shm) {
            devices.open_best_network(options, job)?;
        }
        Ok(devices)
    }

    fn open_best_network(&mut self, options: &Options, job: &Job) -> Result<(), FabricError> {
        let native = options.allowed.verbs.then(|| verbs::NAME.to_owned());
        let providers = options.allowed.providers.iter().map(|provider| format!("ofi:{provider}"));
        let mut transports = native.into_iter().chain(providers).peekable();
        while let Some(transport) = transports.next() {
            let may_be_replaced = transport != verbs::NAME || !options.verbs.rules_out_others();
            match (self.open_network(&transport, options, job), transports.peek()) {
                (Err(cause), Some(next)) if may_be_replaced && !matches!(cause, FabricError::Setting(_)) => {
                    // One line for each host is enough: a rank that differs from its peers stops the job.
                    if job.hosts.local_index(job.me.index) == 0 {
                        eprintln!("weft: falling back from {transport} to {next}: {cause}");
                    }
                }
                (opened, _) => return opened,
            }
        }
        Err(FabricError::NoNetwork)
    }

    fn open_network(&mut self, transport: &str, options: &Options, job: &Job) -> Result<(), FabricError> {
        let Some(provider) = transport.strip_prefix("ofi:") else {
            self.verbs = Some(Verbs::open(&options.verbs, &options.pinning, job)?);
            return Ok(());
        };
        // The launcher's choice is of a network for TCP. RDMA has its own, unless the user names one.
        let source =
            job.network_address.filter(|_| provider != "verbs" || !settings::IFACE.text().is_empty());
        self.everywhere = Some(Box::new(Ofi::open(provider, source, job)?));
        Ok(())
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
        assert_eq!(
            [true, false].map(|has_rdma| Allowed::parse("auto", || has_rdma).unwrap().verbs),
            [true, false]
        );
        assert_eq!(providers("auto", false), ["tcp"]);
        assert_eq!(providers("AUTO", true), ["verbs", "tcp"]);
        assert_eq!(providers("OFI:TCP, ofi:cxi ,shm,ofi:verbs,", false), ["verbs", "cxi", "tcp"]);
        assert_eq!(
            Allowed::parse("ofi:shm", || true),
            Some(Allowed { shm: false, ofi_shm: true, verbs: false, providers: vec![] })
        );
    }

    #[test]
    fn unknown_names_are_refused() {
        for list in ["tcp", "ofi:", ",", "shm,auto"] {
            assert_eq!(Allowed::parse(list, || true), None, "{list}");
        }
    }
}
