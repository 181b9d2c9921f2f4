/* A rank that is already in MPI_Finalize still answers a cancel, also from a rank that it never heard from.
 * ranks: 2 3 */
#include "cancel.h"

enum { SIZES = COUNT_OF(TYPICAL_SIZES) };

int main(void)
{
    check_start(&rank, &size);
    if (rank > 0) {
        if (rank == 1)
            await_signal("sent");
        give_signal(rank == 1 ? "1 finalizes" : "2 finalizes");
        return check_finish();
    }

    Buffer buffer = outgoing(LARGE, DENSE, 0);
    MPI_Request early[SIZES], late;
    for (int i = 0; i < SIZES; i++)
        MPI_Isend(buffer.data, TYPICAL_SIZES[i], MPI_BYTE, 1, i, WORLD, &early[i]);
    give_signal("sent");
    await_signal("1 finalizes");
    if (size > 2)
        await_signal("2 finalizes");
    usleep(50000); /* a chance for the others to get deep into MPI_Finalize, or wrongly out of it */
    for (int i = 0; i < SIZES; i++) {
        CHECK(cancels(&early[i]));
        MPI_Issend(buffer.data, TYPICAL_SIZES[i], MPI_BYTE, size - 1, i, WORLD, &late);
        CHECK(cancels(&late));
    }
    release(&buffer);
    return check_finish();
}
