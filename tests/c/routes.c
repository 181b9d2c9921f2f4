/* The settings choose the transport to each rank, and MPI_COMM_TYPE_SHARED groups those that shm joins.
 * emulated: no, since it expects a machine without RDMA
 * ranks: 5
 * env: WEFT_VIRTUAL_HOSTS=3 WEFT_TRANSPORT=OFI:TCP,ofi:shm */
#include "check.h"

#include <string.h>

int main(void)
{
    int rank, size;
    check_start(&rank, &size);
    const char *allowed = getenv("WEFT_TRANSPORT"), *virtual = getenv("WEFT_VIRTUAL_HOSTS");
    const char *within_host = !allowed ? "shm" : strstr(allowed, "ofi:shm") ? "ofi:shm" : "ofi:tcp";
    int hosts = virtual ? atoi(virtual) : 1, sharers = 0, members;
    for (int peer = 0; peer < size; peer++) {
        char transport[64], device[64];
        const char *expected = peer == rank ? "shm" : peer % hosts == rank % hosts ? within_host : "ofi:tcp";
        CHECK_OK(MPIX_Weft_get_route(MPI_COMM_WORLD, peer, transport, device));
        CHECK(strcmp(transport, expected) == 0);
        sharers += peer != 0 && strcmp(expected, "shm") == 0;
    }
    MPI_Comm shared;
    MPI_Comm_split_type(MPI_COMM_WORLD, rank ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, 0, MPI_INFO_NULL, &shared);
    CHECK((shared == MPI_COMM_NULL) == (rank == 0));
    if (rank != 0) {
        MPI_Allreduce(&(int){1}, &members, 1, MPI_INT, MPI_SUM, shared);
        CHECK_EQ(members, sharers);
    }
    return check_finish();
}
