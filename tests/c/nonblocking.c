/* Many operations in flight, matched out of order, and outliving the handles that they were made from.
 * ranks: 2 */
#include "messages.h"

enum { IN_FLIGHT = 3000 };

static int bytes_of(int tag)
{
    return tag % 100 == 0 ? 70 * KIB : tag % 10 == 0 ? SMALL : tag % 60;
}

/* Far more than any queue or credit holds. The receives are posted backwards, before or after the sends. */
static void flood(int first_to_post)
{
    static Buffer buffers[IN_FLIGHT];
    static MPI_Request requests[IN_FLIGHT];
    static MPI_Status statuses[IN_FLIGHT];
    if (rank != first_to_post)
        MPI_Barrier(WORLD);
    for (int i = 0; i < IN_FLIGHT; i++) {
        int tag = rank == 0 ? i : IN_FLIGHT - 1 - i;
        if (rank == 0) {
            buffers[tag] = outgoing(bytes_of(tag), DENSE, tag);
            MPI_Isend(DATA(buffers[tag]), 1, tag, WORLD, &requests[tag]);
        } else {
            buffers[tag] = incoming(bytes_of(tag), DENSE);
            MPI_Irecv(DATA(buffers[tag]), 0, tag, WORLD, &requests[tag]);
        }
    }
    if (rank == first_to_post)
        MPI_Barrier(WORLD);
    MPI_Waitall(IN_FLIGHT, requests, statuses);
    for (int tag = 0; tag < IN_FLIGHT; tag++) {
        CHECK(requests[tag] == MPI_REQUEST_NULL);
        if (rank == 0)
            release(&buffers[tag]);
        else
            CHECK(describes(&statuses[tag], 0, tag, bytes_of(tag)) && arrived(&buffers[tag], tag));
    }
}

static void outlives_its_handles(int bytes, bool free_the_send)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Request request;
    Buffer buffer = rank == 0 ? outgoing(bytes, RAGGED, bytes) : incoming(bytes, STRIDED);
    if (rank == 0) {
        MPI_Barrier(WORLD);
        MPI_Isend(DATA(buffer), 1, 0, comm, &request);
        if (free_the_send)
            MPI_Request_free(&request);
        CHECK((request == MPI_REQUEST_NULL) == free_the_send);
    } else {
        MPI_Irecv(DATA(buffer), 0, 0, comm, &request);
    }
    MPI_Type_free(&buffer.type);
    MPI_Comm_free(&comm);
    Buffer successor = incoming(SMALL, RAGGED); /* its type may take the place of the freed one */
    if (rank == 1)
        MPI_Barrier(WORLD);
    MPI_Status status;
    MPI_Wait(&request, &status);
    if (rank == 1)
        CHECK(describes(&status, 0, 0, bytes) && holds(&buffer, bytes, bytes));
    MPI_Barrier(WORLD);
    release(&buffer);
    release(&successor);
}

/* Both ranks block on a second message; the first can only move if that wait advances it. */
static void any_wait_advances_everything(void)
{
    MPI_Request request;
    Buffer buffer = rank == 0 ? outgoing(LARGE, STRIDED, 1) : incoming(LARGE, STRIDED);
    if (rank == 0) {
        MPI_Isend(DATA(buffer), 1, 0, WORLD, &request);
        CHECK(next_is(TINY, 2, 1, 1, WORLD));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Ssend(DATA(buffer), 1, 2, WORLD);
        send_pattern(TINY, 3, 1, 3, WORLD);
    } else {
        MPI_Recv(DATA(buffer), 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(holds(&buffer, 1, LARGE));
        blank(&buffer);
        MPI_Irecv(DATA(buffer), 0, 2, WORLD, &request);
        send_pattern(TINY, 2, 0, 1, WORLD);
        CHECK(next_is(TINY, 3, 0, 3, WORLD));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(holds(&buffer, 1, LARGE));
    }
    release(&buffer);
}

int main(void)
{
    check_start(&rank, &size);
    flood(0);
    flood(1);
    for (int i = 0; i < COUNT_OF(TYPICAL_SIZES); i++) {
        outlives_its_handles(TYPICAL_SIZES[i], false);
        outlives_its_handles(TYPICAL_SIZES[i], true);
    }
    any_wait_advances_everything();
    return check_finish();
}
