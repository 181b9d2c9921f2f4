/* However two jobs part, what they have sent arrives, and neither waits for the other.
 * emulated: no, since jobs do not talk to each other by RDMA
 * ranks: 1
 * env: WEFT_TRANSPORT=ofi:tcp WEFT_IFACE=lo */
#include "jobs.h"

enum { LETTERS = 20, REUNIONS = 300 };

/* The child has gone, without disconnecting, before the parent looks. */
static void leaves_letters(MPI_Comm other, bool is_child)
{
    if (is_child) {
        for (int nth = 0; nth < LETTERS; nth++)
            send_pattern(TINY + nth, nth, 0, nth, other);
        MPI_Finalize();
        give_signal("gone");
        exit(0);
    }
    await_signal("gone");
    for (int nth = 0; nth < LETTERS; nth++)
        CHECK(next_is(TINY + nth, nth, 0, nth, other));
    /* Nobody will receive these, and nothing waits for that. */
    for (int nth = 0; nth < COUNT_OF(TYPICAL_SIZES); nth++)
        send_pattern(TYPICAL_SIZES[nth], 0, 0, 0, other);
    MPI_Comm_disconnect(&other);
}

static void frees_requests(MPI_Comm other, bool is_child)
{
    MPI_Request requests[2];
    Buffer out = outgoing(LARGE, RAGGED, is_child), in = incoming(LARGE, DENSE);
    MPI_Isend(DATA(out), 0, 0, other, &requests[0]);
    MPI_Irecv(DATA(in), 0, 0, other, &requests[1]);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Comm_disconnect(&other);
    release(&out);
    CHECK(arrived(&in, !is_child));
}

static void receives_after_freeing(MPI_Comm other, bool is_child)
{
    if (is_child) {
        await_signal("freed");
        send_pattern(LARGE, 7, 0, 0, other);
        MPI_Comm_free(&other);
        return;
    }
    MPI_Request request;
    Buffer in = incoming(LARGE, STRIDED);
    MPI_Irecv(DATA(in), 0, 0, other, &request);
    MPI_Comm_free(&other);
    CHECK(stays_pending(request));
    give_signal("freed");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(arrived(&in, 7));
}

/* Each lets go of the last communicator in its own time: before the next meeting, after it, or all but a group. */
static void meets_again(MPI_Comm other, bool is_child)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Group kept = MPI_GROUP_NULL;
    uint64_t random = is_child;
    if (!is_child)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, is_child ? 0 : MPI_ROOT, other);
    for (int round = 0; round < REUNIONS; round++) {
        MPI_Comm next;
        int way = next_random(&random) % 4;
        if (kept != MPI_GROUP_NULL)
            MPI_Group_free(&kept);
        if (way == 0)
            MPI_Comm_remote_group(other, &kept);
        if (way != 1)
            MPI_Comm_free(&other);
        (is_child ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &next);
        if (way == 1)
            MPI_Comm_free(&other);
        other = next;
        send_pattern(SMALL, round + is_child, 0, round, other);
        CHECK(next_is(SMALL, round + !is_child, 0, round, other));
    }
    CHECK(open_descriptors() < 40);
    MPI_Comm_disconnect(&other);
}

int main(int argc, char **argv)
{
    void (*const stories[])(MPI_Comm, bool) = {leaves_letters, frees_requests, receives_after_freeing, meets_again};
    check_start(&rank, &size);
    if (argc > 1) {
        stories[atoi(argv[1])](parent_comm(), true);
        return MPI_Finalize();
    }
    for (int nth = 0; nth < COUNT_OF(stories); nth++)
        stories[nth](spawn_self(argv[0], (char[]){(char)('0' + nth), 0}, 1, WORLD), false);
    return check_finish();
}
