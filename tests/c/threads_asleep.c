/* Threads of rank 0 sleep in each kind of wait. Other traffic leaves them asleep, and each wakes for its own
 * event, whether it is the one that polls or not.
 * ranks: 2
 * env: WEFT_PROGRESS_THREAD=1 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "messages.h"

enum { RECEIVE, PROBE, MATCHED_PROBE, SEND, DETACH, BARRIER, IBARRIER, CREATION, CANCEL, KINDS };
enum { TRIPS = 20, TRAFFIC_TAG = KINDS };

static MPI_Comm comms[KINDS];
static MPI_Request to_cancel;
static atomic_bool is_due[KINDS];
static long sleeps[KINDS];

/* The calls of rank 0 wait for those of rank 1. */
static void meet(int kind)
{
    MPI_Comm comm = comms[kind], copy;
    MPI_Request request = to_cancel;
    MPI_Message message;
    MPI_Status status;
    int value = rank == 1 ? kind : -1, index;
    if (kind <= MATCHED_PROBE && rank == 1) {
        MPI_Send(&value, 1, MPI_INT, 0, 0, comm);
    } else if (kind == MATCHED_PROBE) {
        MPI_Mprobe(1, 0, comm, &message, &status);
        MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
        CHECK_EQ(value, kind);
    } else if (kind < MATCHED_PROBE) {
        if (kind == PROBE)
            MPI_Probe(1, 0, comm, &status);
        MPI_Recv(&value, 1, MPI_INT, 1, 0, comm, &status);
        CHECK_EQ(value, kind);
    } else if (kind <= DETACH && rank == 1) {
        CHECK(next_is(LARGE, kind, 0, 0, comm));
    } else if (kind == SEND) {
        send_pattern(LARGE, kind, 1, 0, comm);
    } else if (kind == DETACH) {
        Buffer out = outgoing(LARGE, DENSE, kind);
        void *attached;
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        MPI_Bsend(DATA(out), 1, 0, comm);
        release(&out);
        MPI_Buffer_detach(&attached, &index);
    } else if (kind == BARRIER) {
        MPI_Barrier(comm);
    } else if (kind == IBARRIER) {
        MPI_Ibarrier(comm, &request);
        MPI_Waitany(1, &request, &index, &status);
    } else if (kind == CREATION) {
        MPI_Comm_dup(comm, &copy);
        MPI_Comm_free(&copy);
    } else if (rank == 0) {
        MPI_Wait(&request, &status);
        CHECK(was_cancelled(&status));
    }
}

static void *wait_for_turn(void *argument)
{
    int kind = (int)(intptr_t)argument;
    struct rusage usage;
    meet(kind);
    CHECK(is_due[kind]);
    getrusage(RUSAGE_THREAD, &usage);
    sleeps[kind] = usage.ru_nvcsw;
    return NULL;
}

/* The threads begin in the order of their kinds, so the last one polls. */
static void run(bool ends_poller_first)
{
    pthread_t threads[KINDS];
    if (rank == 0)
        MPI_Irecv(NULL, 0, MPI_BYTE, 1, 0, comms[CANCEL], &to_cancel);
    for (intptr_t kind = 0; kind < KINDS && rank == 0; kind++) {
        is_due[kind] = false;
        CHECK(pthread_create(&threads[kind], NULL, wait_for_turn, (void *)kind) == 0);
        usleep(2000);
    }
    for (int trip = 0; trip < TRIPS; trip++) {
        usleep(rank == 1 ? 15000 : 0); /* a chance for all of rank 0 to fall asleep */
        MPI_Sendrecv_replace(&trip, 1, MPI_INT, 1 - rank, TRAFFIC_TAG, 1 - rank, TRAFFIC_TAG, WORLD,
                             MPI_STATUS_IGNORE);
    }
    for (int nth = 0; nth < KINDS; nth++) {
        int kind = ends_poller_first ? KINDS - 1 - nth : nth;
        if (rank == 1) {
            await_signal("due");
            meet(kind);
            give_signal("met");
            continue;
        }
        usleep(25000); /* a chance for the poller to fall asleep too */
        is_due[kind] = true;
        give_signal("due");
        if (kind == CANCEL)
            MPI_Cancel(&to_cancel);
        pthread_join(threads[kind], NULL);
        await_signal("met");
    }
    int disturbed = 0;
    for (int kind = 0; kind < KINDS; kind++)
        disturbed += sleeps[kind] >= TRIPS;
    CHECK(disturbed <= KINDS / 2);
}

int main(void)
{
    check_start(&rank, &size);
    for (int kind = 0; kind < KINDS; kind++)
        MPI_Comm_dup(WORLD, &comms[kind]);
    /* Enough for it to have boards. */
    for (int round = 0; round < 8; round++)
        MPI_Barrier(comms[BARRIER]);
    run(true);
    run(false);
    for (int kind = 0; kind < KINDS; kind++)
        MPI_Comm_free(&comms[kind]);
    return check_finish();
}
