/* Spawn, merge, and then join rank 0 to all the others, whose group holds processes of two jobs.
 * emulated: no, since jobs do not talk to each other by RDMA
 * ranks: 1 3 */
#include "jobs.h"

int main(int argc, char **argv)
{
    MPI_Comm all, side, across;
    int remote, sum;
    (void)argc;
    check_start(&rank, &size);
    MPI_Comm bridge = parent_comm();
    int is_child = bridge != MPI_COMM_NULL;
    if (!is_child)
        bridge = spawn_self(argv[0], NULL, 2, WORLD);
    MPI_Intercomm_merge(bridge, is_child, &all);
    MPI_Comm_rank(all, &rank);
    MPI_Comm_size(all, &size);
    CHECK_EQ(is_child, rank >= size - 2);

    MPI_Comm_split(all, rank != 0, rank, &side);
    MPI_Intercomm_create(side, 0, all, rank == 0, 66, &across);
    MPI_Comm_remote_size(across, &remote);
    CHECK_EQ(remote, rank == 0 ? size - 1 : 1);
    int mine = rank + 1;
    MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, across);
    CHECK_EQ(sum, rank == 0 ? size * (size + 1) / 2 - 1 : 1);

    MPI_Comm_free(&across);
    MPI_Comm_free(&side);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&bridge);
    return is_child ? MPI_Finalize() : check_finish();
}
