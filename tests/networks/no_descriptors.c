/* Rank 0 uses up its file descriptors, and then rank 1 sends it a first message. */
#include "check.h"

#include <sys/resource.h>
#include <unistd.h>

int main(void)
{
    int rank, size;
    check_start(&rank, &size);
    if (rank == 0) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 200});
        while (dup(1) >= 0)
            continue;
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 1)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    return check_finish();
}
