/* A million communicators live at once, each with a context of its own and an allreduce behind it, in little memory.
 * emulated: no, for its length
 * ranks: 2
 * seconds: 300 */
#include "check.h"

#include <sys/resource.h>

enum { COUNT = 1000000, BATCH = 500, SAMPLE_EVERY = 9973, MOST_BYTES_EACH = 400 };

static MPI_Comm comms[COUNT];

int main(void)
{
    int rank, size;
    check_start(&rank, &size);
    /* In batches, so that ranks that share a core need not take turns a million times. */
    for (int first = 0; first < COUNT; first += BATCH) {
        MPI_Request requests[BATCH];
        for (int i = 0; i < BATCH; i++)
            MPI_Comm_idup(MPI_COMM_WORLD, &comms[first + i], &requests[i]);
        MPI_Waitall(BATCH, requests, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < COUNT; i++) {
        int sum = i + rank;
        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comms[i]));
        CHECK_EQ(sum, 2 * i + 1);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    CHECK(usage.ru_maxrss * 1024 < (long)MOST_BYTES_EACH * COUNT);

    MPI_Request sends[COUNT / SAMPLE_EVERY + 1];
    int values[COUNT / SAMPLE_EVERY + 1], sent = 0;
    for (; sent * SAMPLE_EVERY < COUNT; sent++) {
        values[sent] = sent;
        MPI_Isend(&values[sent], 1, MPI_INT, 1 - rank, 0, comms[sent * SAMPLE_EVERY], &sends[sent]);
    }
    for (int i = sent - 1; i >= 0; i--) {
        int value;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i * SAMPLE_EVERY], MPI_STATUS_IGNORE);
        CHECK_EQ(value, i);
    }
    MPI_Waitall(sent, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COUNT; i++)
        CHECK_OK(MPI_Comm_free(&comms[i]));
    return check_finish();
}
