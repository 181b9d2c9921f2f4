/* The ping-pong whose calls benches/count-verbs counts. A rank waits for each message outside MPI, on a pipe. */
#include <fcntl.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { WARM_UP = 256, SETTLE_MICROSECONDS = 200 };

static int rank, peer, told, tell;

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "count-verbs: rank %d: %s\n", rank, what);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
}

static void transfer(bool sending, bool blocking, bool counted, long *value)
{
    MPI_Request request;
    if (counted)
        CALLGRIND_TOGGLE_COLLECT;
    if (sending && blocking)
        MPI_Send(value, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD);
    else if (sending)
        MPI_Isend(value, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, &request);
    else if (blocking)
        MPI_Recv(value, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Irecv(value, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, &request);
    if (!blocking)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (counted)
        CALLGRIND_TOGGLE_COLLECT;
}

/* Counts the sends or the receives of some round trips, and saves that under a name. */
static void count(const char *name, bool sends, bool blocking, long trips)
{
    for (long nth = -WARM_UP / 4; nth < 2 * trips; nth++) {
        bool sending = (nth & 1) == rank;
        long value = sending ? nth : ~nth;
        char token = 0;
        require(sending || read(told, &token, 1) == 1, "the other rank has gone");
        transfer(sending, blocking, nth >= 0 && sending == sends, &value);
        require(value == nth, "a wrong value arrived");
        if (sending) {
            usleep(SETTLE_MICROSECONDS);
            require(write(tell, &token, 1) == 1, "the other rank has gone");
        }
    }
    CALLGRIND_DUMP_STATS_AT(name);
}

int main(int argc, char **argv)
{
    char transport[MPI_MAX_OBJECT_NAME], device[MPI_MAX_OBJECT_NAME];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    require(argc == 4, "give the number of round trips, and two named pipes");
    peer = 1 - rank;
    told = open(argv[2 + rank], O_RDWR);
    tell = open(argv[2 + peer], O_RDWR);
    require(told >= 0 && tell >= 0, "cannot open the pipes");

    /* Connecting needs both ranks inside MPI. */
    for (long nth = 0; nth < 2 * WARM_UP; nth++)
        transfer((nth & 1) == rank, true, false, &(long){nth});
    MPIX_Weft_get_route(MPI_COMM_WORLD, peer, transport, device);
    if (rank == 0)
        printf("Instructions above libibverbs for each 8-byte message over %s (%s)\n", transport, device);

    CALLGRIND_START_INSTRUMENTATION;
    long trips = atol(argv[1]);
    count("MPI_Send", true, true, trips);
    count("MPI_Recv", false, true, trips);
    count("MPI_Isend+MPI_Wait", true, false, trips);
    count("MPI_Irecv+MPI_Wait", false, false, trips);
    return MPI_Finalize();
}
