/* A rank that waits long really sleeps, and it is the message that wakes it, even one from a busy peer. */
#include <sys/resource.h>
#include <time.h>

#include "messages.h"

/* A sleep that nothing ends lasts a second, and one with nothing to wait on a millisecond. */
enum { PAUSE_MILLISECONDS = 200, LATE_MILLISECONDS = 600, MOST_SLEEPS = 30 };

static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static long sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

static bool wakes_in_time(int bytes)
{
    long sent = 0;
    for (int nth = 0; nth < 200; nth++)
        MPI_Sendrecv_replace(&sent, 1, MPI_LONG, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) {
        usleep(PAUSE_MILLISECONDS * 1000);
        sent = milliseconds();
        send_pattern(bytes, bytes, 1, 1, WORLD);
        /* Nothing else may come that could wake the receiver. */
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&sent, 1, MPI_LONG, 1, 2, WORLD);
        return true;
    }
    long before = sleeps();
    MPI_Probe(0, 1, WORLD, MPI_STATUS_IGNORE);
    long woken = milliseconds(), slept = sleeps() - before;
    CHECK(next_is(bytes, bytes, 0, 1, WORLD));
    MPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 2, &sent, 1, MPI_LONG, 0, 2, WORLD, MPI_STATUS_IGNORE);
    printf("%d bytes: %ld sleeps, woken after %ld ms\n", bytes, slept, woken - sent);
    return slept > 0 && slept < MOST_SLEEPS && woken - sent < LATE_MILLISECONDS;
}

int main(void)
{
    const int sizes[] = {TINY, SMALL, LARGE};
    check_start(&rank, &size);
    for (int nth = 0; nth < COUNT_OF(sizes); nth++) {
        /* An emulated machine may stall at any time, so one miss is allowed. */
        int hits = 0;
        for (int round = 0; round < 3; round++)
            hits += wakes_in_time(sizes[nth]);
        CHECK(hits >= 2);
    }
    return check_finish();
}
