//! The Fortran modules. Their files belong to one version of one compiler, so each gets its own, made on first use.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use weft_os::settings::{CACHE_DIR, FC};

use crate::prefix::Prefix;

/// It holds what the modules compile to.
pub const LIBRARY: &str = "weft_modules";

/// Lets buffers of different types meet the implicit interfaces of `mpif.h`. Only gfortran, from 10 on, has and needs it.
const MISMATCH_FLAG: &str = "-fallow-argument-mismatch";

const REQUIRED: &str = "mpi";
/// It needs more of Fortran 2018 than some compilers have.
const OPTIONAL: &str = "mpi_f08";

pub struct Modules {
    pub directory: PathBuf,
    pub flags: Vec<OsString>,
}

struct Builder<'a> {
    compiler: &'a [OsString],
    prefix: &'a Prefix,
}

/// For this compiler's command, from the cache.
pub fn modules(compiler: &[OsString], prefix: &Prefix) -> Result<Modules> {
    let builder = Builder { compiler, prefix };
    let cache = cache()?.join("fortran");
    let directory = cache.join(builder.fingerprint()?);
    if !directory.exists() {
        let lock = fs::create_dir_all(&cache).and_then(|()| File::create(directory.with_extension("lock")));
        let lock = lock.with_context(|| {
            format!("cannot write in {cache:?}; set {} to a directory that you can", CACHE_DIR.name)
        })?;
        // It only spares a parallel make the same work many times, so a file system may lack it.
        let _ = lock.lock();
        if !directory.exists() {
            builder.build(&cache, &directory)?;
        }
    }
    let flags = Vec::from_iter(directory.join(MISMATCH_FLAG).exists().then(|| MISMATCH_FLAG.into()));
    Ok(Modules { directory, flags })
}

fn cache() -> Result<PathBuf> {
    let usual = || std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let chosen = CACHE_DIR
        .path()
        .or_else(|| Some(usual().or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("weft")));
    let chosen = chosen
        .with_context(|| format!("there is no home directory to keep modules in; set {}", CACHE_DIR.name))?;
    Ok(std::path::absolute(chosen)?)
}

impl Builder<'_> {
    fn compile(
        &self,
        directory: &Path,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Output> {
        let name = Path::new(&self.compiler[0]);
        // A relative path would not be found from the other directory.
        let program =
            if name.components().count() > 1 { std::path::absolute(name)? } else { name.to_owned() };
        let mut command = Command::new(program);
        command.args(&self.compiler[1..]).args(arguments.into_iter().map(Into::into));
        let output = command
            .current_dir(directory)
            .env(crate::wrapper::BUILDING_VARIABLE, "1")
            .stdin(Stdio::null())
            .output();
        output.with_context(|| {
            format!("cannot run the compiler {} (install it, or set {} to another)", name.display(), FC.name)
        })
    }

    /// In the order in which they are compiled.
    fn sources(&self, module: &str) -> Result<Vec<PathBuf>> {
        let directory = self.prefix.fortran_sources().join(module);
        let entries = match fs::read_dir(&directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && module == OPTIONAL => {
                return Ok(Vec::new());
            }
            entries => entries.with_context(|| format!("cannot read {directory:?}; install Weft again"))?,
        };
        let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        files.sort();
        Ok(files)
    }

    fn fingerprint(&self) -> Result<String> {
        let version = self.compile(Path::new("."), ["--version"])?;
        let mut hash = hmac_sha256::Hash::new();
        hash.update(format!("{:?}", (self.compiler, version.stdout, version.stderr)));
        let header = self.prefix.include().join("mpi.h");
        for file in [self.sources(REQUIRED)?, self.sources(OPTIONAL)?, vec![header]].concat() {
            hash.update(fs::read(&file).with_context(|| format!("cannot read {file:?}"))?);
        }
        Ok(hash.finalize()[..12].iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// The directory appears whole, or not at all.
    fn build(&self, cache: &Path, directory: &Path) -> Result<()> {
        let work = tempfile::tempdir_in(cache)?;
        let (here, name) = (work.path(), self.compiler[0].display());
        self.build_module(here, REQUIRED).with_context(|| {
            format!("{name} cannot compile the module {REQUIRED}; set {} to another compiler", FC.name)
        })?;
        let sound = listing(here)?;
        if let Err(cause) = self.build_module(here, OPTIONAL) {
            listing(here)?.iter().filter(|file| !sound.contains(file)).try_for_each(fs::remove_file)?;
            let log = format!("{OPTIONAL}.log");
            fs::write(here.join(&log), format!("{cause:#}"))?;
            eprintln!(
                "mpifort: {name} cannot compile {OPTIONAL}, so it has only mpif.h and `use mpi`; see {}",
                directory.join(log).display()
            );
        }
        let objects = listing(here)?
            .into_iter()
            .filter(|file| file.extension().is_some_and(|extension| extension == "o"));
        let archived =
            Command::new("ar").arg("rcs").arg(here.join(format!("lib{LIBRARY}.a"))).args(objects).status();
        ensure!(
            archived.context("cannot run ar; install binutils")?.success(),
            "ar cannot write in {cache:?}"
        );

        fs::write(here.join("probe.f90"), "end\n")?;
        let probe = self.compile(here, [MISMATCH_FLAG, "-fsyntax-only", "probe.f90"])?;
        if probe.status.success() && probe.stderr.is_empty() {
            fs::rename(here.join("probe.f90"), here.join(MISMATCH_FLAG))?;
        }
        match fs::rename(here, directory) {
            // Without a lock, another may have been quicker.
            Err(error) if !directory.exists() => {
                Err(error).with_context(|| format!("cannot make {directory:?}"))
            }
            _ => Ok(()),
        }
    }

    fn build_module(&self, here: &Path, module: &str) -> Result<()> {
        let is_compiled = |file: &&PathBuf| {
            file.extension().is_some_and(|extension| extension == "f90" || extension == "c")
        };
        for file in self.sources(module)?.iter().filter(is_compiled) {
            let object = OsString::from_iter([
                module.as_ref(),
                "-".as_ref(),
                file.file_name().unwrap_or_default(),
                ".o".as_ref(),
            ]);
            let arguments = [
                "-fPIC".into(),
                "-O1".into(),
                "-I".into(),
                self.prefix.include().into(),
                "-c".into(),
                file.into(),
                "-o".into(),
                object,
            ];
            let output = self.compile(here, arguments)?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
        }
        Ok(())
    }
}

fn listing(directory: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect()
}
