/* The name service: within a job, from a job started apart, and after a publisher's end.
 * ranks: 2
 * only: shm */
#include "check.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const ODD = "../an odd/name\n";

static void expect(const char *service, const char *port)
{
    char found[MPI_MAX_PORT_NAME];
    CHECK_CLASS(MPI_Lookup_name(service, MPI_INFO_NULL, found), port ? MPI_SUCCESS : MPI_ERR_NAME);
    CHECK(!port || !strcmp(found, port));
}

/* Runs this program as a job of its own, and gives its wait status. */
static int run_apart(const char *program, const char *task)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(execl(program, program, task, NULL));
    CHECK_EQ(waitpid(child, &status, 0), child);
    return status;
}

static int stranger(const char *task)
{
    expect(ODD, "first");
    CHECK_OK(MPI_Publish_name("brief", MPI_INFO_NULL, task));
    if (!strcmp(task, "die"))
        raise(SIGKILL);
    CHECK_OK(MPI_Finalize());
    /* Finalizing has removed the file, which a mere exit would leave. */
    return system("grep -rq finalize names") == 0;
}

int main(int argc, char **argv)
{
    int rank, size;
    CHECK_EQ(setenv("WEFT_NAME_DIR", "names", 1), 0);
    check_start(&rank, &size);
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    if (argc > 1)
        return stranger(argv[1]);

    if (rank == 0) {
        expect(ODD, NULL);
        CHECK_OK(MPI_Publish_name(ODD, MPI_INFO_NULL, "first"));
        CHECK_CLASS(MPI_Unpublish_name(ODD, MPI_INFO_NULL, "second"), MPI_ERR_SERVICE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    expect(ODD, "first");
    CHECK_CLASS(MPI_Publish_name(ODD, MPI_INFO_NULL, "second"), MPI_ERR_SERVICE);
    if (rank == 1) {
        CHECK_CLASS(MPI_Unpublish_name(ODD, MPI_INFO_NULL, "first"), MPI_ERR_SERVICE);
        CHECK_EQ(WTERMSIG(run_apart(argv[0], "die")), SIGKILL);
        expect("brief", NULL);
        CHECK_EQ(run_apart(argv[0], "finalize"), 0);
        expect("brief", NULL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        CHECK_OK(MPI_Unpublish_name(ODD, MPI_INFO_NULL, "first"));
    MPI_Barrier(MPI_COMM_WORLD);
    expect(ODD, NULL);
    return check_finish();
}
