/* Persistent requests carry fresh data at each start, in every mode, and keep what they were made from.
 * ranks: 1 2 3 */
#include "messages.h"
#include "modes.h"

enum { ROUNDS = 3 };

static void ring(int mode, int bytes, Layout layout)
{
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    Buffer out = incoming(bytes, layout), in = incoming(bytes, layout);
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Request requests[2];
    MPI_Recv_init(DATA(in), left, mode, comm, &requests[0]);
    MODES[mode].persistent(DATA(out), right, mode, comm, &requests[1]);
    if (layout != DENSE) {
        MPI_Type_free(&in.type);
        MPI_Type_free(&out.type);
        MPI_Comm_free(&comm);
    }
    MPI_Request made[] = {requests[0], requests[1]};
    for (int round = 0; round < ROUNDS; round++) {
        fill(&out, rank * ROUNDS + round);
        blank(&in);
        if (mode == READY) {
            MPI_Start(&requests[0]);
            MPI_Barrier(WORLD);
            MPI_Start(&requests[1]);
        } else {
            MPI_Startall(2, requests);
        }
        MPI_Status statuses[2];
        MPI_Waitall(2, requests, statuses);
        CHECK(requests[0] == made[0] && requests[1] == made[1]);
        CHECK(describes(&statuses[0], left, mode, bytes) && holds(&in, left * ROUNDS + round, bytes));
    }
    for (int i = 0; i < 2; i++) {
        MPI_Request_free(&requests[i]);
        CHECK(requests[i] == MPI_REQUEST_NULL);
    }
    if (comm != MPI_COMM_NULL)
        MPI_Comm_free(&comm);
    release(&out);
    release(&in);
}

static void wildcards_stay_wild(void)
{
    Buffer in = incoming(SMALL, DENSE);
    MPI_Request request;
    MPI_Recv_init(DATA(in), MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    for (int sender = 0; sender < size; sender++) {
        blank(&in);
        if (rank == 0)
            MPI_Start(&request);
        if (rank == sender)
            send_pattern(SMALL - sender, sender, 0, 10 + sender, WORLD);
        MPI_Status status;
        MPI_Wait(&request, &status);
        if (rank == 0)
            CHECK(describes(&status, sender, 10 + sender, SMALL - sender) &&
                  holds(&in, sender, SMALL - sender));
        else
            CHECK(is_empty(&status));
        MPI_Barrier(WORLD);
    }
    MPI_Request_free(&request);
    release(&in);
}

static void only_a_start_sends(void)
{
    Buffer out = outgoing(LARGE, DENSE, 1);
    MPI_Request unused, freed_early;
    MPI_Send_init(DATA(out), (rank + 1) % size, 1, WORLD, &unused);
    MPI_Send_init(DATA(out), (rank + 1) % size, 2, WORLD, &freed_early);
    MPI_Start(&freed_early);
    MPI_Request_free(&freed_early);
    MPI_Request_free(&unused);
    CHECK(next_is(LARGE, 1, (rank + size - 1) % size, 2, WORLD));
    MPI_Barrier(WORLD);
    CHECK(nothing_waits(WORLD));
    release(&out);
}

int main(void)
{
    check_start(&rank, &size);
    attach_automatic_buffer();
    for (int mode = 0; mode < MODE_COUNT; mode++)
        for (int i = 0; i < COUNT_OF(TYPICAL_SIZES); i++) {
            ring(mode, TYPICAL_SIZES[i], DENSE);
            ring(mode, TYPICAL_SIZES[i], RAGGED);
        }
    wildcards_stay_wild();
    only_a_start_sends();
    return check_finish();
}
