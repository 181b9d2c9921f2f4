//! A network that cannot be opened or used stops the job with one line that says what to do.

use weft_tests::{compile, mpiexec, source};

fn assert_refused(settings: &[(&str, &str)], words: &[&str]) {
    assert_stopped("tests/c/tags.c", settings, words);
}

fn assert_stopped(program: &str, settings: &[(&str, &str)], words: &[&str]) {
    let job = mpiexec(4).arg(compile(&source(program)));
    let outcome = settings.iter().fold(job, |job, (name, value)| job.env(name, value)).run();
    let lines: Vec<_> = outcome.stderr.lines().collect();
    assert!(!outcome.status.success() && lines.len() == 1, "{outcome}");
    assert!(words.iter().all(|word| lines[0].contains(word)), "{outcome}");
}

fn host() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim().to_owned()
}

#[test]
fn a_missing_libfabric() {
    let settings = [("WEFT_VIRTUAL_HOSTS", "2"), ("WEFT_LIBFABRIC", "/no/such/libfabric.so")];
    assert_refused(&settings, &[&host(), "/no/such/libfabric.so", "install it"]);
}

#[test]
fn a_library_that_is_not_libfabric() {
    assert_refused(
        &[("WEFT_TRANSPORT", "ofi:tcp"), ("WEFT_LIBFABRIC", "libm.so.6")],
        &["fi_version", "WEFT_LIBFABRIC"],
    );
}

#[test]
fn a_missing_provider() {
    assert_refused(&[("WEFT_TRANSPORT", "ofi:nonesuch")], &[&host(), "no provider `nonesuch`", "fi_info"]);
}

#[test]
fn an_unknown_transport() {
    assert_refused(&[("WEFT_TRANSPORT", "tcp")], &["WEFT_TRANSPORT=\"tcp\"", "ofi:tcp"]);
}

#[test]
fn several_hosts_and_no_network() {
    assert_refused(
        &[("WEFT_TRANSPORT", "shm"), ("WEFT_VIRTUAL_HOSTS", "2")],
        &["several hosts", "add ofi:tcp"],
    );
}

#[test]
fn falling_back_is_announced_once_for_each_host() {
    let job = mpiexec(4).arg(compile(&source("tests/c/tags.c"))).env("WEFT_VIRTUAL_HOSTS", "2");
    let outcome = job.env("WEFT_TRANSPORT", "shm,ofi:tcp,ofi:nonesuch").run().success();
    assert_eq!(outcome.stderr.matches("falling back from ofi:nonesuch to ofi:tcp").count(), 2, "{outcome}");
}

#[test]
fn a_provider_that_another_variable_hides() {
    assert_refused(&[("WEFT_TRANSPORT", "ofi:tcp"), ("FI_PROVIDER", "udp")], &["FI_PROVIDER", "unset it"]);
}

#[test]
fn a_receiver_with_no_descriptor_left() {
    assert_stopped(
        "tests/networks/no_descriptors.c",
        &[("WEFT_TRANSPORT", "ofi:tcp")],
        &[&host(), "ulimit -n"],
    );
}
