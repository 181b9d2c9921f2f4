/* The four combined send-and-receive calls, round a ring and along a chain with open ends.
 * ranks: 1 2 3 */
#include "messages.h"

static void shift(int from, int to, int bytes, Layout layout, bool blocking)
{
    Buffer out = outgoing(bytes, layout, rank), in = incoming(bytes + 3, (layout + 1) % LAYOUTS);
    MPI_Status status;
    scramble(&status, 1);
    if (blocking) {
        MPI_Sendrecv(DATA(out), to, rank, DATA(in), from, MPI_ANY_TAG, WORLD, &status);
    } else {
        MPI_Request request;
        MPI_Isendrecv(DATA(out), to, rank, DATA(in), from, MPI_ANY_TAG, WORLD, &request);
        MPI_Wait(&request, &status);
    }
    release(&out);
    if (from == MPI_PROC_NULL)
        CHECK(describes(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0) && is_blank(&in));
    else
        CHECK(describes(&status, from, from, bytes) && holds(&in, from, bytes));
    release(&in);
}

static void replace(int from, int to, int bytes, Layout layout, bool blocking)
{
    Buffer buffer = outgoing(bytes, layout, rank);
    MPI_Status status;
    scramble(&status, 1);
    if (blocking) {
        MPI_Sendrecv_replace(DATA(buffer), to, 1, from, 1, WORLD, &status);
    } else {
        MPI_Request request;
        MPI_Isendrecv_replace(DATA(buffer), to, 1, from, 1, WORLD, &request);
        for (int done = 0; !done;)
            MPI_Test(&request, &done, &status);
    }
    bool open_end = from == MPI_PROC_NULL;
    CHECK(describes(&status, from, open_end ? MPI_ANY_TAG : 1, open_end ? 0 : bytes));
    CHECK(looks_like(&buffer, open_end ? rank : from, bytes, SENDER_GAP));
    release(&buffer);
}

/* Rank 1 holds back one half of rank 0's exchange. */
static void request_waits_for_both_halves(bool receive_comes_first)
{
    Buffer out = outgoing(LARGE, DENSE, 1), in = incoming(TINY, DENSE);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Isendrecv(DATA(out), 1, 0, DATA(in), 1, 0, WORLD, &request);
    for (int half = 0; half < 2; half++) {
        if (rank == 1 && half != receive_comes_first)
            send_pattern(TINY, 2, 0, 0, WORLD);
        else if (rank == 1)
            CHECK(next_is(LARGE, 1, 0, 0, WORLD));
        MPI_Barrier(WORLD);
        if (rank == 0 && half == 0)
            CHECK(stays_pending(request));
        MPI_Barrier(WORLD);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(holds(&in, 2, rank == 0 ? TINY : 0));
    release(&out);
    release(&in);
}

int main(void)
{
    check_start(&rank, &size);
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    int before = rank > 0 ? left : MPI_PROC_NULL, after = rank < size - 1 ? right : MPI_PROC_NULL;
    for (int i = 0; i < COUNT_OF(TYPICAL_SIZES); i++)
        for (Layout layout = DENSE; layout < LAYOUTS; layout++)
            for (int blocking = 0; blocking < 2; blocking++) {
                shift(left, right, TYPICAL_SIZES[i], layout, blocking);
                shift(before, after, TYPICAL_SIZES[i], layout, blocking);
                replace(left, right, TYPICAL_SIZES[i], layout, blocking);
                replace(before, after, TYPICAL_SIZES[i], layout, blocking);
            }
    if (size > 1) {
        request_waits_for_both_halves(false);
        request_waits_for_both_halves(true);
    }
    return check_finish();
}
