/* Every rank can send 64 messages of up to 8 KiB to every other before it receives any, again and again.
 * ranks: 2 5
 * env: WEFT_SHM_LANES=1 */
#include "messages.h"

enum { SENDS = 64, ROUNDS = 12 };

int main(void)
{
    check_start(&rank, &size);
    for (int round = 0; round < ROUNDS; round++) {
        int bytes = round % 3 == 2 ? 11 * round : 8 * KIB;
        for (int i = 0; i < SENDS; i++) {
            Buffer buffer = outgoing(bytes, round % 4 == 3 ? STRIDED : DENSE, rank * SENDS + i);
            for (int peer = 0; peer < size; peer++)
                MPI_Send(DATA(buffer), peer, round, WORLD);
            release(&buffer);
        }
        for (int peer = 0; peer < size; peer++)
            for (int i = 0; i < SENDS; i++)
                CHECK(next_is(bytes, peer * SENDS + i, peer, round, WORLD));
        /* The promise is for 64 unmatched messages, so these must all be received first. */
        MPI_Barrier(WORLD);
    }
    return check_finish();
}
