/* Small sends made just before MPI_Finalize arrive, though their receiver comes late.
 * ranks: 3 */
#include "check.h"

#include <unistd.h>

enum { MESSAGES = 50 };

int main(void)
{
    int rank, size;
    check_start(&rank, &size);
    if (rank != 0) {
        for (int value = 0; value < MESSAGES; value++)
            MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        return MPI_Finalize();
    }
    usleep(200000);
    for (int nth = 0; nth < MESSAGES * (size - 1); nth++) {
        int value = -1;
        MPI_Recv(&value, 1, MPI_INT, 1 + nth / MESSAGES, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, nth % MESSAGES);
    }
    puts("ok");
    return MPI_Finalize();
}
