/* A rank that does what its first argument says. */
#include "check.h"
#include <signal.h>
#include <string.h>
#include <unistd.h>

static int rank, size;

static void greet(void)
{
    int *appnum, found, sum;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(sum, size * (size - 1) / 2);
    printf("rank %d of %d, app %d\n", rank, size, found ? *appnum : 0);
}

static void wait_for_ever(void)
{
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void note_signal(int number)
{
    (void)number;
    CHECK_EQ(write(STDOUT_FILENO, "caught\n", 7), 7);
}

/* The last rank fails while the others wait for it. */
static void fail(const char *how, int code)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank != size - 1)
        wait_for_ever();
    printf("last words\n");
    if (!strcmp(how, "abort"))
        MPI_Abort(MPI_COMM_WORLD, code);
    if (!strcmp(how, "raise"))
        raise(code);
    exit(code);
}

int main(int argc, char **argv)
{
    const char *task = argv[1], *detail = argc > 2 ? argv[2] : "0";
    check_start(&rank, &size);
    if (!strcmp(task, "greet")) {
        greet();
    } else if (!strcmp(task, "system")) {
        CHECK_EQ(rank == 0 ? system(detail) : 0, 0);
    } else if (!strcmp(task, "wait")) {
        signal(SIGUSR1, note_signal);
        printf("ready\n");
        fflush(stdout);
        wait_for_ever();
    } else if (!strcmp(task, "abort-all")) {
        MPI_Abort(MPI_COMM_WORLD, atoi(detail));
    } else if (!strcmp(task, "late")) {
        MPI_Finalize();
        if (rank == 0 && sleep(1) == 0)
            puts("results");
        return rank == 0 ? 0 : atoi(detail);
    } else {
        fail(task, atoi(detail));
    }
    return MPI_Finalize();
}
