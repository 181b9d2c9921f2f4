/* A receive is either cancelled and untouched, or completes with its message; never half of each.
 * ranks: 1 2 */
#include "cancel.h"

static int sender;

/* The middle one of three like receives goes, and the others keep their order. */
static void unmatched_receive_leaves_the_queue(int source, int tag)
{
    Buffer buffers[3];
    MPI_Request requests[3];
    for (int i = 0; i < 3 && rank == 0; i++) {
        buffers[i] = incoming(SMALL, DENSE);
        MPI_Irecv(DATA(buffers[i]), source, tag, WORLD, &requests[i]);
    }
    if (rank == 0)
        CHECK(cancels(&requests[1]) && requests[1] == MPI_REQUEST_NULL);
    MPI_Barrier(WORLD);
    for (int seed = 0; seed < 2 && rank == sender; seed++)
        send_pattern(SMALL, seed, 0, 4, WORLD);
    if (rank != 0)
        return;
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    CHECK(arrived(&buffers[0], 0) && arrived(&buffers[2], 1) && is_blank(&buffers[1]));
    release(&buffers[1]);
}

static void persistent_receive_starts_again(void)
{
    Buffer buffer = incoming(TINY, DENSE);
    MPI_Request request;
    MPI_Status status;
    MPI_Recv_init(DATA(buffer), rank, 0, WORLD, &request);
    for (int round = 0; round < 3; round++) {
        blank(&buffer);
        MPI_Start(&request);
        CHECK(cancels(&request) && is_blank(&buffer));
        MPI_Start(&request);
        send_pattern(TINY, round, rank, 0, WORLD);
        MPI_Wait(&request, &status);
        CHECK(describes(&status, rank, 0, TINY) && holds(&buffer, round, TINY));
    }
    MPI_Request_free(&request);
    release(&buffer);
}

/* Unless the message is known to be there first, either may win. */
static void cancel_meets_the_message(int bytes, int seed, bool message_first)
{
    Buffer out = outgoing(bytes, DENSE, seed), in = incoming(bytes, STRIDED);
    MPI_Request send = MPI_REQUEST_NULL, receive;
    MPI_Barrier(WORLD);
    if (rank == sender)
        MPI_Isend(DATA(out), 0, 0, WORLD, &send);
    if (rank == 0) {
        if (message_first)
            MPI_Probe(sender, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(DATA(in), sender, 0, WORLD, &receive);
        if (cancels(&receive))
            CHECK(!message_first && is_blank(&in) && next_is(bytes, seed, sender, 0, WORLD));
        else
            CHECK(holds(&in, seed, bytes));
    }
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    release(&out);
    release(&in);
}

int main(void)
{
    check_start(&rank, &size);
    sender = size - 1;
    unmatched_receive_leaves_the_queue(sender, 4);
    unmatched_receive_leaves_the_queue(sender, MPI_ANY_TAG);
    unmatched_receive_leaves_the_queue(MPI_ANY_SOURCE, 4);
    unmatched_receive_leaves_the_queue(MPI_ANY_SOURCE, MPI_ANY_TAG);
    persistent_receive_starts_again();
    for (int i = 0; i < COUNT_OF(TYPICAL_SIZES); i++)
        for (int seed = 0; seed < 10; seed++)
            cancel_meets_the_message(TYPICAL_SIZES[i], seed, seed == 0);
    CHECK(nothing_waits(WORLD));
    return check_finish();
}
