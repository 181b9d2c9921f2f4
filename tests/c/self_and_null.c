/* Messages to oneself, and to and from MPI_PROC_NULL.
 * emulated: no, since it sends nothing to another rank
 * ranks: 1 2 */
#include "messages.h"
#include "modes.h"

static void to_self(MPI_Comm comm, int mode, int bytes, Layout layout, bool receive_first)
{
    int me;
    MPI_Comm_rank(comm, &me);
    Buffer out = outgoing(bytes, layout, bytes), in = incoming(bytes + 1, (layout + mode) % LAYOUTS);
    MPI_Request request;
    MPI_Status status;
    if (receive_first) {
        MPI_Irecv(DATA(in), MPI_ANY_SOURCE, 3, comm, &request);
        MODES[mode].blocking(DATA(out), me, 3, comm);
        MPI_Wait(&request, &status);
    } else {
        MODES[mode].nonblocking(DATA(out), me, 3, comm, &request);
        if (mode == SYNCHRONOUS)
            CHECK(stays_pending(request));
        CHECK(nothing_waits(comm == WORLD ? MPI_COMM_SELF : WORLD));
        MPI_Recv(DATA(in), me, MPI_ANY_TAG, comm, &status);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    CHECK(describes(&status, me, 3, bytes) && holds(&in, bytes, bytes));
    release(&out);
    release(&in);
}

/* Checks a status, and spoils it for the next call. */
static bool from_nobody(MPI_Status *status)
{
    bool right = describes(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    scramble(status, 1);
    return right;
}

static bool done_at_once(MPI_Request *request, MPI_Status *status)
{
    int done;
    MPI_Test(request, &done, status);
    return done;
}

/* No buffer is attached yet: a buffered send to nobody needs none. */
static void null_sends(Buffer buffer)
{
    MPI_Request request;
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        MODES[mode].blocking(DATA(buffer), MPI_PROC_NULL, 1, WORLD);
        MODES[mode].nonblocking(DATA(buffer), MPI_PROC_NULL, 1, WORLD, &request);
        CHECK(done_at_once(&request, MPI_STATUS_IGNORE) && request == MPI_REQUEST_NULL);
        MODES[mode].persistent(DATA(buffer), MPI_PROC_NULL, 1, WORLD, &request);
        MPI_Start(&request);
        CHECK(done_at_once(&request, MPI_STATUS_IGNORE));
        MPI_Request_free(&request);
    }
}

static void null_receives(Buffer buffer)
{
    MPI_Request request;
    MPI_Status status;
    int index;
    MPI_Recv(DATA(buffer), MPI_PROC_NULL, 1, WORLD, &status);
    CHECK(from_nobody(&status));
    MPI_Irecv(DATA(buffer), MPI_PROC_NULL, 1, WORLD, &request);
    MPI_Waitany(1, &request, &index, &status);
    CHECK(index == 0 && from_nobody(&status));
    MPI_Recv_init(DATA(buffer), MPI_PROC_NULL, 1, WORLD, &request);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&request);
        CHECK(done_at_once(&request, &status) && from_nobody(&status));
    }
    MPI_Request_free(&request);
}

static void null_probes(Buffer buffer)
{
    MPI_Request request;
    MPI_Status status;
    MPI_Message message;
    int found;
    MPI_Probe(MPI_PROC_NULL, 1, WORLD, &status);
    CHECK(from_nobody(&status));
    MPI_Iprobe(MPI_PROC_NULL, 1, WORLD, &found, &status);
    CHECK(found && from_nobody(&status));
    MPI_Mprobe(MPI_PROC_NULL, 1, WORLD, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC && from_nobody(&status));
    MPI_Mrecv(DATA(buffer), &message, &status);
    CHECK(message == MPI_MESSAGE_NULL && from_nobody(&status));
    MPI_Improbe(MPI_PROC_NULL, 1, WORLD, &found, &message, &status);
    CHECK(found && message == MPI_MESSAGE_NO_PROC && from_nobody(&status));
    MPI_Imrecv(DATA(buffer), &message, &request);
    CHECK(message == MPI_MESSAGE_NULL && done_at_once(&request, &status) && from_nobody(&status));
}

int main(void)
{
    check_start(&rank, &size);
    Buffer buffer = incoming(SMALL, DENSE);
    null_sends(buffer);
    null_receives(buffer);
    null_probes(buffer);
    CHECK(is_blank(&buffer) && nothing_waits(WORLD));
    release(&buffer);

    attach_automatic_buffer();
    for (int mode = 0; mode < MODE_COUNT; mode++)
        for (int i = 0; i < COUNT_OF(TYPICAL_SIZES); i++)
            for (Layout layout = DENSE; layout < LAYOUTS; layout++) {
                to_self(MPI_COMM_SELF, mode, TYPICAL_SIZES[i], layout, true);
                if (mode != READY)
                    to_self(WORLD, mode, TYPICAL_SIZES[i], layout, false);
            }
    return check_finish();
}
