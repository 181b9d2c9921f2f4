//! Registrations of the program's memory with devices.

use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use weft_os::settings::{self, SettingError};

/// What the device will do with the memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// Whether the program's own memory may be watched, and so stay registered.
    pub watch: bool,
    /// The limit on locked memory.
    pub limit_bytes: Option<usize>,
}

impl Options {
    pub fn from_settings() -> Result<Options, SettingError> {
        Ok(Options { watch: settings::REGISTRATION_CACHE.flag()?, limit_bytes: weft_os::locked_limit() })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub hits: u64,
    pub registrations: u64,
    pub evictions: u64,
    pub invalidations: u64,
    pub staged: u64,
}

/// `R` is a device's registration, which ends when it is dropped.
pub struct Cache<R> {
    options: Options,
    counts: Counts,
    kind: PhantomData<Arc<R>>,
}

impl<R> Cache<R> {
    pub fn new(options: Options) -> Cache<R> {
        Cache { options, counts: Counts::default(), kind: PhantomData }
    }

    /// A registration with `domain` that covers `range`, or `None` if the bytes should be staged.
    pub fn get(
        &mut self,
        _domain: u8,
        range: Range<usize>,
        access: Access,
        mut pin: impl FnMut(Range<usize>, Access) -> io::Result<R>,
    ) -> Option<Arc<R>> {
        let fits = self.options.limit_bytes.is_none_or(|limit| range.len() <= limit / 2);
        let pinned = fits.then(|| pin(range, access).ok()).flatten();
        *if pinned.is_some() { &mut self.counts.registrations } else { &mut self.counts.staged } += 1;
        pinned.map(Arc::new)
    }

    /// Drops the registrations that nobody uses. Returns whether there were any.
    pub fn shed(&mut self) -> bool {
        false
    }

    /// Weft owns this memory, and will call [`Cache::forget`] before its pages change.
    pub fn trust(&mut self, _range: Range<usize>) {}

    pub fn forget(&mut self, _range: Range<usize>) {}

    /// Lets go of what has been unmapped.
    pub fn tidy(&mut self) {}

    pub fn counts(&self) -> Counts {
        self.counts
    }
}
