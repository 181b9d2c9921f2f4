/* Messages arrive while their sender stays outside MPI: it returns only once the receiver has signalled.
 * ranks: 2
 * env: WEFT_SHM_LANES=0
 * only: shm */
#include "cross_copy.h"
#include "modes.h"

enum { MAX_MESSAGES = 64 };

static void arrive_unaided(int mode, int messages, int bytes)
{
    if (rank == 1) {
        await_signal("sent");
        for (int i = 0; i < messages; i++)
            CHECK(next_is(bytes, i, 0, 0, WORLD));
        give_signal("received");
        return;
    }
    Buffer buffers[MAX_MESSAGES];
    MPI_Request requests[MAX_MESSAGES];
    for (int i = 0; i < messages; i++) {
        buffers[i] = outgoing(bytes, DENSE, i);
        MODES[mode].nonblocking(DATA(buffers[i]), 1, 0, WORLD, &requests[i]);
    }
    give_signal("sent");
    await_signal("received");
    MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < messages; i++)
        release(&buffers[i]);
}

static void wakes_a_waiting_receiver(int bytes)
{
    if (rank == 1) {
        give_signal("receiving");
        CHECK(next_is(bytes, 1, 0, 0, WORLD));
        give_signal("received");
        return;
    }
    Buffer buffer = outgoing(bytes, DENSE, 1);
    MPI_Request request;
    await_signal("receiving");
    usleep(100000); /* a chance for the receiver to fall asleep */
    MPI_Isend(DATA(buffer), 1, 0, WORLD, &request);
    await_signal("received");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    release(&buffer);
}

int main(void)
{
    check_start(&rank, &size);
    attach_automatic_buffer();
    for (int mode = STANDARD; mode <= BUFFERED; mode++) {
        arrive_unaided(mode, 1, TINY);
        arrive_unaided(mode, MAX_MESSAGES, TINY);
        arrive_unaided(mode, 1, 8 * KIB);
        MPI_Barrier(WORLD);
    }
    arrive_unaided(STANDARD, MAX_MESSAGES, 8 * KIB);
    wakes_a_waiting_receiver(TINY);
    /* Where the kernel refuses it, only the sender can copy a large message out. */
    if (cross_copy_works()) {
        for (int mode = STANDARD; mode <= BUFFERED; mode++) {
            for (int bytes = 8 * KIB + 1; bytes < 9 * MIB; bytes *= 4)
                arrive_unaided(mode, 2, bytes);
        }
        wakes_a_waiting_receiver(LARGE);
    }
    return check_finish();
}
