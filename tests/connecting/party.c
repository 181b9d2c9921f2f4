/* One of two jobs that were started separately: `party accept|connect PORT [TASK]`.
 * The accepting one prints its port's name, and takes no PORT. */
#include <signal.h>

#include "../c/jobs.h"

int main(int argc, char **argv)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm other, all;
    int me, count;
    check_start(&rank, &size);
    bool accepts = strcmp(argv[1], "accept") == 0;
    const char *task = argv[argc - 1];
    if (accepts && rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        printf("%s\n", port);
        fflush(stdout);
    }
    (accepts ? MPI_Comm_accept : MPI_Comm_connect)(accepts ? port : argv[2], MPI_INFO_NULL, 0, WORLD, &other);
    if (strcmp(task, "die") == 0 && rank == size - 1)
        raise(SIGKILL);
    if (strcmp(task, "let-go-and-die") == 0) {
        if (rank < size - 1)
            MPI_Comm_free(&other);
        MPI_Barrier(WORLD);
        raise(SIGKILL);
    }
    if (strcmp(task, "die") == 0 || strcmp(task, "wait") == 0) {
        puts("waiting");
        fflush(stdout);
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, other, MPI_STATUS_IGNORE);
    }

    MPI_Intercomm_merge(other, !accepts, &all);
    MPI_Comm_rank(all, &me);
    MPI_Comm_size(all, &count);
    for (int step = 1; step < count; step++) {
        int from = (me + count - step) % count;
        Buffer out = outgoing(3 * LARGE, step % LAYOUTS, me), in = incoming(3 * LARGE, DENSE);
        MPI_Sendrecv(DATA(out), (me + step) % count, 0, DATA(in), from, 0, all, MPI_STATUS_IGNORE);
        CHECK(arrived(&in, from));
        release(&out);
    }
    if (rank == 0)
        puts(shared_with_other_jobs() ? "by memory" : "by socket");
    MPI_Barrier(all);
    MPI_Comm_disconnect(&all);
    MPI_Comm_disconnect(&other);
    if (strcmp(task, "die-apart") == 0) {
        MPI_Barrier(WORLD);
        raise(SIGKILL);
    }
    return check_finish();
}
