/* Sizes on both sides of every likely protocol switch, dense or strided at either end, received exactly,
 * with room to spare, and truncated; into a receive that is posted before the send, or after it.
 * ranks: 2
 * env: WEFT_SHM_CROSS_COPY=off
 * env: WEFT_SHM_LANES=0 */
#include "messages.h"

enum { EVERY_SIZE_UP_TO = 320, HEADER_ROOM = 64, EVERY_LAYOUT_UP_TO = 130 * KIB, MOST = 4 * MIB };

static int transfers;

static void send_one(int bytes, Layout layout, bool receive_first)
{
    Buffer buffer = outgoing(bytes, layout, transfers);
    if (receive_first)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_OK(MPI_Send(DATA(buffer), 1, transfers, WORLD));
    release(&buffer);
}

static void receive_one(int bytes, int room, Layout layout, bool receive_first)
{
    Buffer buffer = incoming(room, layout);
    MPI_Status status;
    int expected = room < bytes ? MPI_ERR_TRUNCATE : MPI_SUCCESS, kept = room < bytes ? room : bytes;
    if (receive_first) {
        MPI_Request request;
        CHECK_OK(MPI_Irecv(DATA(buffer), 0, transfers, WORLD, &request));
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
        CHECK_CLASS(MPI_Wait(&request, &status), expected);
    } else {
        MPI_Probe(0, MPI_ANY_TAG, WORLD, &status);
        CHECK(describes(&status, 0, transfers, bytes));
        scramble(&status, 1);
        CHECK_CLASS(MPI_Recv(DATA(buffer), 0, transfers, WORLD, &status), expected);
    }
    CHECK(describes(&status, 0, transfers, kept) && holds(&buffer, transfers, kept));
    release(&buffer);
}

static void transfer(int bytes, int room, Layout from, Layout to, bool receive_first)
{
    rank == 0 ? send_one(bytes, from, receive_first) : receive_one(bytes, room, to, receive_first);
    transfers++;
}

/* Both ranks draw the same random choices. */
static void try_size(int bytes, bool every_layout)
{
    static uint64_t random;
    int drawn = 1 + next_random(&random) % (LAYOUTS * LAYOUTS - 1);
    for (int pair = 0; pair < LAYOUTS * LAYOUTS; pair++) {
        if (!every_layout && pair != 0 && pair != drawn)
            continue;
        Layout from = pair / LAYOUTS, to = pair % LAYOUTS;
        int too_little[] = {bytes - 1, bytes - 1, bytes / 2, 0};
        bool receive_first = next_random(&random) % 2;
        transfer(bytes, bytes, from, to, receive_first);
        transfer(bytes, bytes + 1 + next_random(&random) % 2000, from, to, !receive_first);
        int room = too_little[next_random(&random) % COUNT_OF(too_little)];
        if (bytes > 0)
            transfer(bytes, room, from, to, next_random(&random) % 2);
    }
}

int main(void)
{
    check_start(&rank, &size);
    return_errors();
    int most = effort(MOST, MIB), stride = effort(1, 4);
    for (int bytes = 0; bytes <= EVERY_SIZE_UP_TO; bytes++)
        try_size(bytes, bytes <= HEADER_ROOM);
    for (int power = 512; power <= most; power *= 2) {
        /* A switch lies at a power of two, or for a small message a header's length below it. */
        for (int below = 2; below <= HEADER_ROOM && power <= 8 * KIB; below += stride)
            try_size(power - below, false);
        for (int bytes = power - 1; bytes <= power + 1; bytes++)
            try_size(bytes, bytes <= EVERY_LAYOUT_UP_TO && bytes >= power);
        if (power < most)
            try_size(power / 2 * 3, false);
    }
    CHECK(nothing_waits(WORLD));
    return check_finish();
}
