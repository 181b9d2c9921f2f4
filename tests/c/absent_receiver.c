/* 64 sends of 8 KiB complete while the receiver stays outside MPI, from the very first one.
 * Rank 1 has not even called MPI_Init by then.
 * ranks: 2 3
 * env: WEFT_SHM_LANES=0
 * only: shm */
#include "messages.h"

enum { SENDS = 64, ROUNDS = 3 };

static void signal_name(char name[32], int receiver)
{
    snprintf(name, 32, "sent to %d", receiver);
}

static void await_sends(int receiver)
{
    char name[32];
    signal_name(name, receiver);
    await_signal(name);
}

static void send_to_all(int bytes)
{
    char name[32];
    for (int receiver = size - 1; receiver > 0; receiver--) {
        for (int i = 0; i < SENDS; i++)
            send_pattern(bytes, i, receiver, i, WORLD);
        signal_name(name, receiver);
        give_signal(name);
    }
}

int main(void)
{
    const char *launched_as = getenv("WEFT_RANK");
    bool late = launched_as && atoi(launched_as) == 1;
    if (late)
        await_sends(1);
    check_start(&rank, &size);
    const int sizes[] = {8 * KIB, 8 * KIB, 0, TINY, 100, SMALL, 8 * KIB - 1};
    for (int round = 0; round < ROUNDS * COUNT_OF(sizes); round++) {
        int bytes = sizes[round % COUNT_OF(sizes)];
        if (rank == 0)
            send_to_all(bytes);
        else if (round > 0 || !late)
            await_sends(rank);
        for (int i = 0; i < SENDS && rank > 0; i++)
            CHECK(next_is(bytes, i, 0, i, WORLD));
        MPI_Barrier(WORLD);
    }
    return check_finish();
}
