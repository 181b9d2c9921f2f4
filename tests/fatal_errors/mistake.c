/* Rank 1 makes the mistake that the argument names, while rank 0 waits for it in vain. */
#include <mpi.h>
#include <string.h>

#define MISTAKE(name, call) \
    if (strcmp(argv[1], name) == 0) \
    call

int main(int argc, char **argv)
{
    int rank, data[25] = {0};
    MISTAKE("early", MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Send(data, 25, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Request request = MPI_REQUEST_NULL;
        MISTAKE("rank", MPI_Send(data, 1, MPI_INT, 77, 0, MPI_COMM_WORLD));
        MISTAKE("tag", MPI_Irecv(data, 1, MPI_INT, 0, -77, MPI_COMM_WORLD, &request));
        MISTAKE("count", MPI_Ssend(data, -77, MPI_INT, 0, 0, MPI_COMM_WORLD));
        MISTAKE("datatype", MPI_Recv(data, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        MISTAKE("comm", MPI_Probe(0, 0, MPI_COMM_NULL, MPI_STATUS_IGNORE));
        MISTAKE("request", MPI_Cancel(&request));
        MISTAKE("truncation", MPI_Recv(data, 77, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (rank == 1)
        MISTAKE("late", MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    return 0;
}
