// A profiler sees each of the program's calls once, and none that Weft makes for itself.
// emulated: no, since the transport hardly matters to it
// ranks: 2
#include "check.h"

static int sends, receives, inits;

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    sends++;
    return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    receives++;
    return PMPI_Recv(buf, count, datatype, source, tag, comm, status);
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    inits++;
    return PMPI_Init_thread(argc, argv, required, provided);
}

int main(void)
{
    int rank, size, data = 0;
    check_start(&rank, &size);
    CHECK_OK(MPI_Pcontrol(1, "phase"));
    if (rank == 0) {
        CHECK_OK(MPI_Send(&data, 1, MPI_INT, 1, 0, MPI_COMM_WORLD));
        CHECK_OK(MPI_Send_c(&data, 1, MPI_INT, 1, 0, MPI_COMM_WORLD));
    } else {
        CHECK_OK(MPI_Recv(&data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Recv_c(&data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    }
    CHECK_OK(MPI_Bcast(&data, 1, MPI_INT, 0, MPI_COMM_WORLD));
    CHECK(sends == (rank == 0) && receives == (rank == 1) && inits == 0);
    return check_finish();
}
