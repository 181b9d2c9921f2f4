/* Spawn after spawn, a thousand unless the argument says otherwise: the parent's descriptors and memory stay flat.
 * emulated: no, since jobs do not talk to each other by RDMA
 * ranks: 1
 * env: WEFT_TRANSPORT=ofi:tcp WEFT_IFACE=lo
 * seconds: 180 */
#include "jobs.h"

static long resident_pages(void)
{
    long pages;
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(fscanf(statm, "%*d %ld", &pages) == 1);
    fclose(statm);
    return pages;
}

int main(int argc, char **argv)
{
    int value, early_descriptors = 0;
    long early_pages = 0;
    check_start(&rank, &size);
    MPI_Comm other = parent_comm();
    if (other != MPI_COMM_NULL) {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        value *= 3;
        MPI_Send(&value, 1, MPI_INT, 0, 0, other);
        MPI_Comm_disconnect(&other);
        return MPI_Finalize();
    }
    int spawns = argc > 1 ? atoi(argv[1]) : 1000;
    for (int nth = 0; nth < spawns; nth++) {
        other = spawn_self(argv[0], NULL, 1, MPI_COMM_SELF);
        MPI_Sendrecv(&nth, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        CHECK_EQ(value, 3 * nth);
        MPI_Comm_disconnect(&other);
        if (nth == 100)
            early_descriptors = open_descriptors(), early_pages = resident_pages();
    }
    printf("after 100 and %d spawns: %d and %d descriptors, %ld and %ld pages\n", spawns, early_descriptors,
           open_descriptors(), early_pages, resident_pages());
    CHECK(open_descriptors() <= early_descriptors + 4);
    CHECK(resident_pages() <= early_pages + 256);
    return check_finish();
}
