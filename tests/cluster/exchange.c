/* exchange [FILE]: every rank trades messages with every other and checks each byte, once or until FILE exists.
 * After the first round each prints its host and its route to every other rank. */
#include "check.h"

#include <string.h>
#include <unistd.h>

enum { LARGEST = 300000 };
static unsigned char out[LARGEST], in[LARGEST];

static unsigned char byte_of(int from, int to, int round, int at)
{
    return (unsigned char)(from * 31 + to * 7 + round + at % 251);
}

static void trade(int rank, int size, int round, int length)
{
    for (int step = 1; step < size; step++) {
        int to = (rank + step) % size, from = (rank + size - step) % size;
        for (int at = 0; at < length; at++)
            out[at] = byte_of(rank, to, round, at);
        CHECK_OK(MPI_Sendrecv(
            out, length, MPI_BYTE, to, 0, in, length, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        for (int at = 0; at < length; at++)
            CHECK_EQ(in[at], byte_of(from, rank, round, at));
    }
}

static void print_routes(int rank, int size)
{
    char host[MPI_MAX_PROCESSOR_NAME], transport[64], device[64];
    int length;
    CHECK_OK(MPI_Get_processor_name(host, &length));
    for (int peer = 0; peer < size; peer++) {
        CHECK_OK(MPIX_Weft_get_route(MPI_COMM_WORLD, peer, transport, device));
        if (peer != rank)
            printf("%s: %d to %d by %s\n", host, rank, peer, transport);
    }
    fflush(stdout);
}

int main(int argc, char **argv)
{
    int rank, size;
    check_start(&rank, &size);
    for (int round = 0, done = 0; !done; round++) {
        done = argc < 2 || access(argv[1], F_OK) == 0;
        CHECK_OK(MPI_Bcast(&done, 1, MPI_INT, 0, MPI_COMM_WORLD));
        for (int length = 3; length <= LARGEST; length *= 10)
            trade(rank, size, round, length);
        if (round == 0)
            print_routes(rank, size);
        usleep(100000);
    }
    return check_finish();
}
