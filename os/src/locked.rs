//! How much memory this process may pin.

use std::os::unix::fs::MetadataExt;

use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};

/// The kernel's fixed inode number for the first user namespace.
const FIRST_USER_NAMESPACE: u64 = 0xefff_fffd;

/// The limit on locked memory in bytes, or `None` if there is none or the process is exempt.
pub fn locked_limit() -> Option<usize> {
    let capable = capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::IPC_LOCK));
    // The root of a rootless container has the capability, but it exempts nobody there.
    let contained = std::fs::metadata("/proc/self/ns/user").is_ok_and(|ns| ns.ino() != FIRST_USER_NAMESPACE);
    getrlimit(Resource::Memlock).current.filter(|_| !capable || contained).map(|bytes| bytes as usize)
}
