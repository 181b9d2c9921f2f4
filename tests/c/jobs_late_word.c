/* A first message to a process of another job that has finalized is dropped, and can be cancelled.
 * emulated: no, since jobs do not talk to each other by RDMA
 * ranks: 1
 * env: WEFT_TRANSPORT=ofi:tcp WEFT_IFACE=lo */
#include <signal.h>

#include "jobs.h"

enum { CHILDREN = 3 };

int main(int argc, char **argv)
{
    int pids[CHILDREN], pid = getpid();
    (void)argc;
    check_start(&rank, &size);
    MPI_Comm other = parent_comm();
    if (other != MPI_COMM_NULL) {
        MPI_Gather(&pid, 1, MPI_INT, pids, 1, MPI_INT, 0, WORLD);
        if (rank == 0)
            MPI_Send(pids, CHILDREN, MPI_INT, 0, 0, other);
        return MPI_Finalize();
    }
    other = spawn_self(argv[0], NULL, CHILDREN, WORLD);
    MPI_Recv(pids, CHILDREN, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    for (int child = 0; child < CHILDREN; child++) {
        MPI_Request request;
        MPI_Status status;
        while (kill(pids[child], 0) == 0)
            CHECK(nothing_waits(other));
        MPI_Issend(&pid, 1, MPI_INT, child, 0, other, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        CHECK(was_cancelled(&status));
        send_pattern(LARGE, 0, child, 0, other);
    }
    MPI_Comm_disconnect(&other);
    return check_finish();
}
