//! The name service, which needs no server: a name is a file in a directory of the user's.
//!
//! The publisher keeps the file locked, so a file that is not locked is a dead process's and counts for
//! nothing. Files appear whole and locked, by renaming, and publishers take turns under one more lock.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, thread};

use weft_os::settings::NAME_DIR;

/// A file's first line. The port is the rest.
const HEADER: &str = "weft-name 1\n";
const EXTENSION: &str = "weft-name";
/// A publisher's turn takes a moment, unless its process has been stopped.
const TO_GET_A_TURN: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum NameError {
    #[error(
        "the service {service:?} is not published {place}; check its spelling, and that its publisher has \
         called MPI_Publish_name and still runs"
    )]
    NotPublished { service: String, place: String },
    #[error(
        "the service {service:?} is published already, by a process that still runs; unpublish it there, or choose another name"
    )]
    Taken { service: String },
    #[error(
        "cannot keep names in {directory:?}: {cause}; set WEFT_NAME_DIR to a directory that only you can write \
         to, on a file system with locks"
    )]
    Store { directory: PathBuf, cause: io::Error },
}

/// The names that this process has published.
#[derive(Default)]
pub struct Names {
    published: HashMap<String, Entry>,
    has_swept: bool,
}

struct Entry {
    port: String,
    path: PathBuf,
    /// Holds the lock.
    file: File,
}

impl Drop for Entry {
    fn drop(&mut self) {
        let identity = |file: io::Result<fs::Metadata>| file.ok().map(|file| (file.dev(), file.ino()));
        // If the user removed our file, the name may be another's by now.
        if identity(self.path.metadata()) == identity(self.file.metadata()) {
            // A file that stays is as good as gone once it is unlocked.
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Names {
    pub fn publish(&mut self, service: &str, port: &str) -> Result<(), NameError> {
        self.publish_in(&Store::configured()?, service, port)
    }

    /// Only the publisher can.
    pub fn unpublish(&mut self, service: &str, port: &str) -> Result<(), NameError> {
        if self.published.get(service).is_none_or(|entry| entry.port != port) {
            let place = "by this process for that port".to_owned();
            return Err(NameError::NotPublished { service: service.to_owned(), place });
        }
        self.published.remove(service);
        Ok(())
    }

    pub fn lookup(service: &str) -> Result<String, NameError> {
        Store::configured()?.lookup(service)
    }

    pub fn withdraw_all(&mut self) {
        self.published.clear();
    }

    fn publish_in(&mut self, store: &Store, service: &str, port: &str) -> Result<(), NameError> {
        let sweeps = !std::mem::replace(&mut self.has_swept, true);
        let entry = store.add(service, port, sweeps).map_err(|cause| store.error(cause))?;
        let entry = entry.ok_or_else(|| NameError::Taken { service: service.to_owned() })?;
        self.published.insert(service.to_owned(), entry);
        Ok(())
    }
}

struct Store(PathBuf);

impl Store {
    fn configured() -> Result<Store, NameError> {
        let chosen = NAME_DIR.path().unwrap_or_else(|| NAME_DIR.default.into());
        let directory = match chosen.strip_prefix("~") {
            Ok(rest) => {
                env::home_dir().map(|home| home.join(rest)).ok_or(io::Error::other("HOME is not set"))
            }
            Err(_) => path::absolute(&chosen),
        };
        directory.map(Store).map_err(|cause| Store(chosen).error(cause))
    }

    fn error(&self, cause: io::Error) -> NameError {
        NameError::Store { directory: self.0.clone(), cause }
    }

    /// A digest, so that any text of any length will do.
    fn path_of(&self, service: &str) -> PathBuf {
        let digest = hmac_sha256::Hash::hash(service.as_bytes());
        self.0.join(digest.map(|byte| format!("{byte:02x}")).concat()).with_extension(EXTENSION)
    }

    /// Whoever can write here can send clients to a port of their own.
    fn check_privacy(&self) -> io::Result<()> {
        // Opening it also makes an NFS client notice what other hosts have added.
        let directory = File::open(&self.0)?.metadata()?;
        if directory.uid() != rustix::process::geteuid().as_raw() || directory.mode() & 0o022 != 0 {
            return Err(io::Error::other("other users can write to it"));
        }
        Ok(())
    }

    fn lookup(&self, service: &str) -> Result<String, NameError> {
        let absent =
            || NameError::NotPublished { service: service.to_owned(), place: format!("in {:?}", self.0) };
        let mut file = match self.check_privacy().and_then(|()| open_if_live(&self.path_of(service))) {
            Ok(file) => file.ok_or_else(absent)?,
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Err(absent()),
            Err(cause) => return Err(self.error(cause)),
        };
        let mut text = String::new();
        file.read_to_string(&mut text).map_err(|cause| self.error(cause))?;
        let port = text.strip_prefix(HEADER).map(str::to_owned);
        port.ok_or_else(|| self.error(io::Error::other("another version of Weft published that name")))
    }

    /// `None` if the name is taken. Sweeping removes the files of all dead publishers.
    fn add(&self, service: &str, port: &str, sweeps: bool) -> io::Result<Option<Entry>> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        self.check_privacy()?;
        let _turn = Turn::take(&self.0.join("weft-names.lock"))?;
        if sweeps {
            self.sweep()?;
        }
        let path = self.path_of(service);
        if open_if_live(&path)?.is_some() {
            return Ok(None);
        }
        let draft = self.0.join("weft-names.draft");
        let mut file = private_file().truncate(true).open(&draft)?;
        file.try_lock()?;
        write!(file, "{HEADER}{port}")?;
        // Other hosts read it while it is still open here.
        file.sync_data()?;
        fs::rename(draft, &path)?;
        Ok(Some(Entry { port: port.to_owned(), path, file }))
    }

    fn sweep(&self) -> io::Result<()> {
        for path in fs::read_dir(&self.0)?.flatten().map(|entry| entry.path()) {
            if path.extension() == Some(EXTENSION.as_ref()) && matches!(open_if_live(&path), Ok(None)) {
                // Its publisher may have just done so.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn private_file() -> OpenOptions {
    File::options().write(true).create(true).mode(0o600).clone()
}

/// The test is a shared lock, so that those who look do not take each other for a publisher.
fn open_if_live(path: &Path) -> io::Result<Option<File>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    match file.try_lock_shared() {
        Ok(()) => Ok(None),
        Err(TryLockError::WouldBlock) => Ok(Some(file)),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// The sole right to add and replace names.
struct Turn(File);

impl Turn {
    fn take(path: &Path) -> io::Result<Turn> {
        let (file, start) = (private_file().open(path)?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Turn(file)),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if start.elapsed() > TO_GET_A_TURN => {
                    return Err(io::Error::other(format!(
                        "a process, perhaps a stopped one, keeps {path:?} locked"
                    )));
                }
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(1)),
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Closing would not do if another thread has forked meanwhile.
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn store() -> (tempfile::TempDir, Store) {
        let scratch = tempfile::tempdir().unwrap();
        let store = Store(scratch.path().join("new/names"));
        (scratch, store)
    }

    #[test]
    fn any_text_is_a_name_for_as_long_as_its_publisher_keeps_it() {
        let ((_scratch, store), mut names) = (store(), Names::default());
        let services = ["", "..", "../a/b", "A", "a", "caf\u{e9}\n", &"long".repeat(500)];
        for service in services {
            assert!(matches!(store.lookup(service), Err(NameError::NotPublished { .. })));
            names.publish_in(&store, service, service).unwrap();
            assert_eq!(store.lookup(service).unwrap(), service);
        }
        assert_eq!(store.0.metadata().unwrap().mode() & 0o777, 0o700);
        drop(names);
        assert_eq!(fs::read_dir(&store.0).unwrap().count(), 1, "only the lock stays");
    }

    #[test]
    fn of_many_who_find_a_dead_publishers_file_one_gets_the_name() {
        let (_scratch, store) = store();
        Names::default().publish_in(&store, "first", "").unwrap();
        for service in ["wanted", "forgotten"] {
            fs::write(store.path_of(service), format!("{HEADER}stale")).unwrap();
            assert!(matches!(store.lookup(service), Err(NameError::NotPublished { .. })));
        }
        let mut all: [Names; 8] = Default::default();
        let results = thread::scope(|scope| {
            let threads =
                all.each_mut().map(|names| scope.spawn(|| names.publish_in(&store, "wanted", "fresh")));
            threads.map(|thread| thread.join().unwrap())
        });
        assert_eq!(results.iter().filter(|result| matches!(result, Err(NameError::Taken { .. }))).count(), 7);
        assert_eq!(store.lookup("wanted").unwrap(), "fresh");
        assert!(!store.path_of("forgotten").exists());
    }

    #[test]
    fn another_format_and_a_shared_directory_are_refused() {
        let ((_scratch, store), mut names) = (store(), Names::default());
        names.publish_in(&store, "x", "port").unwrap();
        fs::write(store.path_of("x"), "weft-name 2\nport").unwrap();
        assert!(store.lookup("x").unwrap_err().to_string().contains("another version"));
        fs::set_permissions(&store.0, fs::Permissions::from_mode(0o777)).unwrap();
        for error in [store.lookup("x").unwrap_err(), names.publish_in(&store, "y", "port").unwrap_err()] {
            assert!(error.to_string().contains("other users can write"), "{error}");
        }
    }
}
