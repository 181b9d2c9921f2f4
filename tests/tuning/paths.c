/* Allreduces, as many as the first argument says, and then as many again under each further argument's list. */
#include "check.h"

enum { COUNT = 1000 };

int main(int argc, char **argv)
{
    int rank, size, values[COUNT];
    check_start(&rank, &size);
    for (int list = 1; list < argc; list++) {
        if (list > 1)
            CHECK_OK(MPIX_Weft_force_algorithms(argv[list]));
        CHECK_CLASS(MPIX_Weft_force_algorithms("allreduce:none"), MPI_ERR_ARG);
        for (int call = atoi(argv[1]); call > 0; call--) {
            for (int at = 0; at < COUNT; at++)
                values[at] = at + rank + call;
            MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
            for (int at = 0; at < COUNT; at++)
                CHECK_EQ(values[at], size * (at + call) + size * (size - 1) / 2);
        }
    }
    return check_finish();
}
