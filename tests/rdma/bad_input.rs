//! What keeps RDMA from working is named with the host, the device, the numbers and the remedy.

use weft_tests::Outcome;

use crate::jobs::Job;
use crate::machine::{HOST, Loss, PortDown, SecondDevice};
use crate::{TRANSPORTS, scenarios};

scenarios! {
    TRANSPORTS => too_little_locked_memory, a_port_that_is_down, a_wrong_device;
    // libfabric asks for 7 retries, which to Soft-RoCE means no end of them.
    ["verbs"] => a_wire_that_breaks, a_wire_that_never_worked;
    ["verbs"] => a_setting_that_cannot_be_met;
}

/// Checks that some line names the host and has all the words.
#[track_caller]
fn names(outcome: &Outcome, words: &[&str]) {
    let complete = |line: &str| words.iter().chain([&HOST]).all(|word| line.contains(word));
    assert!(outcome.stderr.lines().any(complete), "wanted {words:?}: {outcome}");
}

#[track_caller]
fn stops(outcome: Outcome, words: &[&str]) {
    assert!(!outcome.status.success() && outcome.stderr.lines().count() == 1, "{outcome}");
    names(&outcome, words);
}

/// The fault stops a job that allows only this transport. One that also allows TCP goes on, and says why.
#[track_caller]
fn stops_or_falls_back(transport: &str, job: impl Fn(&str) -> Job, cause: &[&str], remedy: &str) {
    stops(job(&format!("WEFT_TRANSPORT={transport}")).trade("8"), &[cause, &[remedy]].concat());
    // By default both RDMA transports are tried.
    let allowed = if transport == "verbs" { "auto".to_owned() } else { format!("{transport},ofi:tcp") };
    let outcome = job(&format!("WEFT_VIRTUAL_HOSTS=2 WEFT_TRANSPORT={allowed}")).trade("8").success();
    assert!(outcome.stdout.contains("by ofi:tcp"), "{outcome}");
    names(&outcome, &[cause, &[&format!("falling back from {transport} ")]].concat());
    names(&outcome, &["falling back", "to ofi:tcp"]);
}

fn too_little_locked_memory(transport: &str) {
    let job = |settings: &str| Job::of(2, settings).locking_at_most(65536);
    stops_or_falls_back(transport, job, &["rxe0", "65536"], "ulimit -l");
}

fn a_port_that_is_down(transport: &str) {
    let _down = PortDown::begin();
    stops_or_falls_back(transport, |settings| Job::of(2, settings), &["rxe0:1", "down"], "cable");
}

/// No other transport may stand in, as it would ignore the setting.
fn a_setting_that_cannot_be_met(_: &str) {
    for (name, value) in [("WEFT_PKEY", "0x1234"), ("WEFT_GID_INDEX", "77")] {
        stops(
            Job::of(2, &format!("WEFT_VIRTUAL_HOSTS=2 {name}={value}")).trade("8"),
            &["rxe0:1", value, name],
        );
    }
}

fn a_wrong_device(transport: &str) {
    for wrong in ["mlx5_9", "rxe0:2"] {
        let job = Job::over(transport, 2, &format!("WEFT_DEVICE={wrong}"));
        stops(job.trade("8"), &[wrong, "rxe0", "WEFT_DEVICE"]);
    }
}

fn a_wire_that_breaks(transport: &str) {
    let _second = SecondDevice::add();
    let job = Job::over(transport, 2, "WEFT_RETRY_TIMEOUT=200").across_the_wire().keep_busy("/run/never");
    let _loss = Loss::percent(100);
    stops(job.finish(), &["rxe", "rank ", "retries of 200 ms", "WEFT_RETRY_TIMEOUT"]);
}

fn a_wire_that_never_worked(transport: &str) {
    let (_second, _loss) = (SecondDevice::add(), Loss::percent(100));
    let job = Job::over(transport, 2, "WEFT_HOST_TIMEOUT=5").across_the_wire();
    stops(job.trade("8"), &["rxe", "rank ", "5 s", "WEFT_"]);
}
