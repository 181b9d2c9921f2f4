//! Jobs that are started separately, and meet at a port.

use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::LazyLock;

use weft_tests::{Run, Running, compile, mpiexec, source};

static PARTY: LazyLock<PathBuf> = LazyLock::new(|| compile(&source("tests/connecting/party.c")));

fn job(ranks: u32) -> Run {
    mpiexec(ranks).arg(&*PARTY).env("WEFT_IFACE", "lo")
}

/// A job that accepts, and its port's name.
fn server(job: Run, task: &str) -> (Running, String) {
    let server = job.args(["accept", task]).start();
    let port = server.await_output("\n", 1);
    (server, port)
}

#[test]
fn jobs_on_one_host_share_memory() {
    let (server, port) = server(job(2), "talk");
    let client = job(3).args(["connect", &port]).run();
    for outcome in [client, server.finish()] {
        assert!(outcome.success().stdout.ends_with("by memory\nok\n"));
    }
}

#[test]
fn programs_need_no_launcher_and_no_shared_memory() {
    let alone = || Run::new(&*PARTY).settings("WEFT_TRANSPORT=ofi:tcp WEFT_IFACE=lo");
    let (server, port) = server(alone(), "talk");
    let client = alone().args(["connect", &port]).run();
    for outcome in [client, server.finish()] {
        assert!(outcome.success().stdout.ends_with("by socket\nok\n"));
    }
}

#[test]
fn the_death_of_a_connected_job_ends_the_other() {
    for (ranks, task) in [(2, "die"), (1, "let-go-and-die")] {
        let (server, port) = server(job(ranks), "wait");
        job(3).args(["connect", &port, task]).run().exits_with(137);
        let outcome = server.finish().says("it has ended while still connected");
        assert!(!outcome.status.success(), "{outcome}");
    }
}

#[test]
fn the_death_of_a_disconnected_one_does_not() {
    let (server, port) = server(job(2), "talk");
    job(2).args(["connect", &port, "die-apart"]).run().exits_with(137);
    server.finish().success();
}

#[test]
fn the_port_of_a_job_that_has_ended_is_refused() {
    let (server, port) = server(job(1), "talk");
    job(1).args(["connect", &port]).run().success();
    server.finish().success();
    let outcome = job(2).args(["connect", &port]).run().says("MPI_ERR_PORT").says("has been closed");
    assert!(!outcome.stderr.contains(port.split('/').nth(3).unwrap()), "the secret is shown: {outcome}");
}

#[test]
fn jobs_whose_collectives_differ_are_both_refused() {
    let (server, port) = server(job(2), "talk");
    job(2).env("WEFT_REPRODUCIBLE", "1").args(["connect", &port]).run().says("would not match");
    server.finish().says("would not match");
}

#[test]
fn strangers_at_a_port_hold_nobody_up() {
    let (server, port) = server(job(1), "talk");
    let call =
        |_| TcpStream::connect(("127.0.0.1", port.split('/').nth(4).unwrap().parse().unwrap())).unwrap();
    let mut strangers = Vec::from_iter((0..200).map(call));
    for (stranger, bytes) in strangers.iter_mut().rev().zip([1, 31, 32, 4096]) {
        stranger.write_all(&vec![b'x'; bytes]).unwrap();
    }
    job(1).args(["connect", &port]).run().success();
    server.finish().success();
}
