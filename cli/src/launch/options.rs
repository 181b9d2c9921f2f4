//! `mpiexec`'s command line, whose one-dash words and `:` lists the standard lays down.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use weft_pmi::MAX_JOB_SIZE;

use super::hostlist::{self, HostEntry};
use super::link::{App, Binding};

pub const HELP: &str = "\
Start an MPI job

Usage: mpiexec [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...

Options for one program:
  -n, -np N        Start N ranks of it [default: 1]
  -wdir DIR        Start them in DIR

Options for the job:
  -H, --host LIST  Run on these hosts, as in a:2,b; without -n, fill their slots
  -f, --hostfile FILE
                   Run on the hosts that FILE lists
  --launch-agent COMMAND
                   Reach hosts with COMMAND instead of ssh
  --bind-to WHAT   share: divide the cores among the ranks [default]
                   core:  give each rank one core
                   none:  let every rank run on all of them
  -h, --help       Print this help
  -V, --version    Print the version

Environment:
  MPIEXEC_TIMEOUT  End the job after this many seconds
  MPIEXEC_UNIVERSE_SIZE
                   Tell the job that there is room for this many processes

Rank 0 reads standard input. The exit status is that of the first rank to fail.
";

#[derive(Debug, PartialEq)]
pub enum Wish {
    Help,
    Version,
    Run { apps: Vec<App>, binding: Binding, size: u32, placement: Placement },
}

#[derive(Debug, Default, PartialEq)]
pub struct Placement {
    pub hosts: Vec<HostEntry>,
    pub agent: Option<String>,
    /// There is one program and no `-n`.
    pub fills_slots: bool,
}

pub fn parse(arguments: Vec<OsString>) -> Result<Wish> {
    let (mut apps, mut binding, mut size) = (Vec::new(), Binding::Share, 0);
    let mut placement =
        Placement { fills_slots: !arguments.iter().any(|word| word == ":"), ..Placement::default() };
    for segment in arguments.split(|word| word == ":") {
        let mut app = App { ranks: 1, ..App::default() };
        let mut words = segment.iter();
        while let Some(flag) = words.as_slice().first().filter(|word| is_option(word)) {
            words.next();
            let flag = flag.to_str().with_context(|| format!("the option {flag:?} is not UTF-8"))?;
            let (flag, attached) = split_value(flag);
            let mut value = || {
                let value = attached.map(OsStr::new).or_else(|| words.next().map(OsString::as_os_str));
                value.with_context(|| format!("{flag} needs a value; see mpiexec --help"))
            };
            match flag.trim_start_matches('-') {
                "" => break,
                "n" | "np" => (app.ranks, placement.fills_slots) = (rank_count(flag, value()?)?, false),
                "H" | "host" | "hosts" | "f" | "hostfile" | "machinefile" if !apps.is_empty() => {
                    bail!(
                        "{flag} is for the whole job; name all hosts before the first program, in order of rank"
                    )
                }
                "H" | "host" | "hosts" => {
                    placement.hosts.extend(hostlist::parse_list(&value()?.to_string_lossy())?)
                }
                "f" | "hostfile" | "machinefile" => {
                    placement.hosts.extend(hostlist::read_file(value()?.as_ref())?)
                }
                "launch-agent" => placement.agent = Some(value()?.to_string_lossy().into_owned()),
                "wdir" | "wd" => app.directory = Some(value()?.to_owned()),
                "bind-to" => binding = binding_named(flag, value()?)?,
                // Other launchers need these for what is always allowed here.
                "oversubscribe" | "allow-run-as-root" => {}
                "h" | "help" => return Ok(Wish::Help),
                "V" | "version" => return Ok(Wish::Version),
                _ => bail!("unknown option {flag}; see mpiexec --help"),
            }
        }
        app.command = words.cloned().collect();
        if app.command.is_empty() {
            let place = if segment.len() < arguments.len() { " on one side of a `:`" } else { "" };
            bail!("no program is named{place}; try mpiexec -n 2 ./program, or see mpiexec --help");
        }
        size += app.ranks;
        ensure!(size <= MAX_JOB_SIZE, "a job can have at most {MAX_JOB_SIZE} ranks");
        apps.push(app);
    }
    Ok(Wish::Run { apps, binding, size, placement })
}

fn is_option(word: &OsStr) -> bool {
    word.as_encoded_bytes().starts_with(b"-")
}

/// Takes `--flag=value` and `-n4` apart.
fn split_value(word: &str) -> (&str, Option<&str>) {
    if let Some((flag, value)) = word.split_once('=') {
        return (flag, Some(value));
    }
    let flag = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
    match flag {
        "-n" | "-np" if flag != word => (flag, Some(&word[flag.len()..])),
        _ => (word, None),
    }
}

fn rank_count(flag: &str, value: &OsStr) -> Result<u32> {
    let count =
        value.to_string_lossy().trim().parse().ok().filter(|count| (1..=MAX_JOB_SIZE).contains(count));
    count.with_context(|| format!("{flag} needs a number of ranks from 1 to {MAX_JOB_SIZE}, not {value:?}"))
}

fn binding_named(flag: &str, value: &OsStr) -> Result<Binding> {
    match value.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "share" => Ok(Binding::Share),
        "core" => Ok(Binding::Core),
        "none" => Ok(Binding::None),
        _ => bail!("{flag} needs share, core or none, not {value:?}"),
    }
}

/// What `MPIEXEC_UNIVERSE_SIZE` says, if it is set.
pub fn universe_size() -> Result<Option<u32>> {
    const NAME: &str = "MPIEXEC_UNIVERSE_SIZE";
    std::env::var_os(NAME).filter(|value| !value.is_empty()).map(|value| rank_count(NAME, &value)).transpose()
}

/// The limit that `MPIEXEC_TIMEOUT` sets. Empty, zero and negative mean none, as they do for MPICH.
pub fn time_limit(setting: &OsStr) -> Result<Option<Duration>> {
    let text = setting.to_string_lossy();
    if text.trim().is_empty() {
        return Ok(None);
    }
    let seconds = text.trim().parse::<f64>().ok().filter(|seconds| seconds.is_finite());
    let seconds = seconds.with_context(|| {
        format!("MPIEXEC_TIMEOUT={setting:?} is not valid: set it to a number of seconds")
    })?;
    Ok((seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(u32::MAX.into()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(OsString::from).collect()
    }

    fn app(ranks: u32, directory: Option<&str>, command: &str) -> App {
        App { ranks, directory: directory.map(OsString::from), command: words(command), ..App::default() }
    }

    #[test]
    fn options_end_at_the_program_and_begin_again_after_a_colon() {
        let wish = parse(words("-np 2 a -n 7 --help : -wdir d --bind-to=NONE b : -n3 -- -c")).unwrap();
        let apps = vec![app(2, None, "a -n 7 --help"), app(1, Some("d"), "b"), app(3, None, "-c")];
        assert_eq!(
            wish,
            Wish::Run { apps, binding: Binding::None, size: 6, placement: Placement::default() }
        );
    }

    #[test]
    fn time_limits() {
        let limit = |text: &str| time_limit(text.as_ref()).map_err(drop);
        assert_eq!(limit(" 1.5\r"), Ok(Some(Duration::from_millis(1500))));
        assert_eq!(limit("1e300"), Ok(Some(Duration::from_secs(u32::MAX.into()))));
        assert_eq!([limit(""), limit("0"), limit("-1")], [Ok(None); 3]);
        assert_eq!([limit("5m"), limit("nan")], [Err(()); 2]);
    }
}
