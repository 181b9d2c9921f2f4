/* A rank may fork with messages in flight. The child has its own copy of the buffers, and may exit or linger.
 * ranks: 2
 * env: WEFT_SHM_CROSS_COPY=off */
#include <sys/wait.h>

#include "messages.h"

static void reap(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void fork_in_flight(int bytes)
{
    int peer = 1 - rank, exchanged[2];
    Buffer out = outgoing(bytes, DENSE, rank), in = incoming(bytes, DENSE);
    MPI_Request request;
    MPI_Isend(DATA(out), peer, 0, WORLD, &request);
    CHECK(pipe(exchanged) == 0);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        CHECK(looks_like(&out, rank, bytes, SENDER_GAP));
        blank(&out);
        char nothing;
        CHECK(close(exchanged[1]) == 0 && read(exchanged[0], &nothing, 1) == 0);
        CHECK(is_blank(&in));
        exit(0); /* not _exit: the library's exit handlers, if any, must leave the parent's job alone */
    }
    MPI_Recv(DATA(in), peer, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(close(exchanged[0]) == 0 && close(exchanged[1]) == 0);
    reap(child);
    CHECK(arrived(&in, peer));
    release(&out);
}

int main(void)
{
    check_start(&rank, &size);
    CHECK_EQ(system("exit 3"), 3 << 8);
    for (int i = 0; i < COUNT_OF(TYPICAL_SIZES); i++)
        fork_in_flight(TYPICAL_SIZES[i]);

    /* MPI_Finalize does not wait for a child that holds copies of the library's descriptors. */
    bool lingers = rank == 1;
    pid_t child = lingers ? fork() : -1;
    if (child == 0) {
        await_signal("finalized");
        exit(0);
    }
    check_finish();
    if (lingers) {
        give_signal("finalized");
        reap(child);
    }
    return 0;
}
