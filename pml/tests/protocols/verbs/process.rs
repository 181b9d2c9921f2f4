//! Starting one process of a job on the stand-in.

use weft_fabric::{Allowed, Fabric, FabricError, Options};
use weft_pmi::{Client, Exchange, Job};

use super::stand_in::Cluster;

/// With the default settings but for `tune`, and with no other transport, even within a host.
pub fn open(
    cluster: &Cluster,
    client: &Client,
    job: &Job,
    exchange: Box<dyn Exchange>,
    tune: &dyn Fn(&mut Options),
) -> Result<Fabric, FabricError> {
    let allowed = Allowed { shm: false, ofi_shm: false, verbs: true, providers: Vec::new() };
    let mut options = Options { allowed, ..Options::from_settings()? };
    options.verbs.api = Some(cluster.start_process(job.hosts.host_of(job.me.index)));
    options.pinning.limit_bytes = cluster.locked_limit();
    tune(&mut options);
    Fabric::open(job, &options, client.host_memory()?, || Ok(exchange))
}
