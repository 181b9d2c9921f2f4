/* Every send mode delivers, and a synchronous send completes only once it is matched.
 * ranks: 2 */
#include "messages.h"
#include "modes.h"

static void deliver(int mode, bool blocking, int bytes, Layout layout)
{
    MPI_Request request;
    MPI_Status status;
    Buffer buffer = rank == 0 ? outgoing(bytes, layout, bytes + mode) : incoming(bytes, layout);
    if (rank == 1)
        MPI_Irecv(DATA(buffer), 0, mode, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == 1) {
        MPI_Wait(&request, &status);
        CHECK(describes(&status, 0, mode, bytes) && holds(&buffer, bytes + mode, bytes));
    } else if (blocking) {
        MODES[mode].blocking(DATA(buffer), 1, mode, WORLD);
    } else {
        MODES[mode].nonblocking(DATA(buffer), 1, mode, WORLD, &request);
        MPI_Wait(&request, &status);
        CHECK(request == MPI_REQUEST_NULL && !was_cancelled(&status));
    }
    release(&buffer);
}

static void synchronous_send_outlasts_a_probe(int bytes)
{
    if (rank == 0) {
        Buffer buffer = outgoing(bytes, DENSE, 1);
        MPI_Request request;
        MPI_Issend(DATA(buffer), 1, 0, WORLD, &request);
        MPI_Barrier(WORLD);
        CHECK(stays_pending(request));
        MPI_Barrier(WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        release(&buffer);
    } else {
        MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        MPI_Barrier(WORLD);
        CHECK(next_is(bytes, 1, 0, 0, WORLD));
    }
}

static void blocking_synchronous_send_waits(void)
{
    if (rank == 0) {
        MPI_Ssend(NULL, 0, MPI_BYTE, 1, 0, WORLD);
        CHECK(unlink("receiving") == 0);
    } else {
        MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
        usleep(20000); /* a chance for a wrong send to return */
        give_signal("receiving");
        CHECK(next_is(0, 0, 0, 0, WORLD));
    }
}

static void modes_do_not_overtake(void)
{
    enum { SENDS = 3 * COUNT_OF(TYPICAL_SIZES) };
    Buffer buffers[SENDS];
    MPI_Request requests[SENDS];
    for (int i = 0; i < SENDS; i++) {
        int bytes = TYPICAL_SIZES[COUNT_OF(TYPICAL_SIZES) - 1 - i / 3];
        if (rank == 1) {
            CHECK(next_is(bytes, i, 0, i, WORLD));
            continue;
        }
        buffers[i] = outgoing(bytes, DENSE, i);
        MODES[i % READY].nonblocking(DATA(buffers[i]), 1, i, WORLD, &requests[i]);
    }
    if (rank == 1)
        return;
    MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < SENDS; i++)
        release(&buffers[i]);
}

int main(void)
{
    check_start(&rank, &size);
    attach_automatic_buffer();
    for (int i = 0; i < COUNT_OF(TYPICAL_SIZES); i++) {
        for (int mode = 0; mode < MODE_COUNT; mode++)
            for (Layout layout = DENSE; layout <= STRIDED; layout++) {
                deliver(mode, true, TYPICAL_SIZES[i], layout);
                deliver(mode, false, TYPICAL_SIZES[i], layout);
            }
        synchronous_send_outlasts_a_probe(TYPICAL_SIZES[i]);
    }
    blocking_synchronous_send_waits();
    modes_do_not_overtake();
    return check_finish();
}
