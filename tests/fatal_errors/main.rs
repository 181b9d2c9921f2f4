//! Under the default handler, a mistake in a point-to-point call ends the job with one line that explains it.

use weft_tests::{compile, mpiexec, source};

#[test]
fn the_line_names_the_function_the_argument_its_value_and_the_rank() {
    let program = compile(&source("tests/fatal_errors/mistake.c"));
    for (mistake, words) in [
        ("rank", ["MPI_Send", "dest", "77"]),
        ("tag", ["MPI_Irecv", "tag", "-77"]),
        ("count", ["MPI_Ssend", "count", "-77"]),
        ("datatype", ["MPI_Recv", "datatype", "MPI_DATATYPE_NULL"]),
        ("comm", ["MPI_Probe", "comm", "MPI_COMM_NULL"]),
        ("request", ["MPI_Cancel", "request", "MPI_REQUEST_NULL"]),
        ("truncation", ["MPI_Recv", "100", "77"]),
    ] {
        let outcome = mpiexec(2).arg(&program).arg(mistake).run().says("rank 1");
        assert!(!outcome.status.success(), "{outcome}");
        assert!(words.iter().all(|word| outcome.stderr.contains(word)), "wanted {words:?}: {outcome}");
    }
}

#[test]
fn a_call_outside_init_and_finalize_says_so() {
    let program = compile(&source("tests/fatal_errors/mistake.c"));
    for (mistake, boundary) in [("early", "MPI_Init"), ("late", "MPI_Finalize")] {
        let outcome = mpiexec(2).arg(&program).arg(mistake).run();
        let explains = |line: &str| line.contains("MPI_Send") && line.contains(boundary);
        assert!(!outcome.status.success() && outcome.stderr.lines().any(explains), "{outcome}");
    }
}

#[test]
fn mistakes_with_sessions_end_the_job_instead_of_hanging_it() {
    let program = compile(&source("tests/fatal_errors/session.c"));
    for (mistake, words) in [
        ("absent", "rank 1 exited without calling MPI_Init, which other ranks did, or without joining"),
        ("no-init", "rank 1 exited without calling MPI_Init"),
        ("open", "rank 1 ended without calling MPI_Finalize or MPI_Session_finalize"),
        ("world", "MPI_Comm_size(comm=MPI_COMM_WORLD): MPI_ERR_COMM: comm exists only between MPI_Init"),
        ("finalize", "no MPI_Init is in force"),
        ("stale", "MPI_ERR_SESSION: session is finalized"),
    ] {
        let outcome = mpiexec(2).arg(&program).arg(mistake).run().says(words);
        assert!(!outcome.status.success(), "{outcome}");
    }
}
