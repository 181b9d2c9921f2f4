/* trade BYTES...: for each size in turn, every rank trades a message with every other and checks it. A size
 * such as 100x8 stands for 100 of them, and one that ends in s is strided. Rank 0 then prints its route to rank 1. */
#include "messages.h"

static void trade(size_t bytes, Layout layout)
{
    static uint64_t seed;
    for (int step = 1; step < size; step++, seed += size) {
        int to = (rank + step) % size, from = (rank + size - step) % size;
        Buffer out = outgoing(bytes, layout, seed + rank), in = incoming(bytes, layout);
        CHECK_OK(MPI_Sendrecv(DATA(out), to, 0, DATA(in), from, 0, WORLD, MPI_STATUS_IGNORE));
        CHECK(arrived(&in, seed + from));
        release(&out);
    }
}

int main(int argc, char **argv)
{
    char transport[64], device[64];
    check_start(&rank, &size);
    for (int nth = 1; nth < argc; nth++) {
        const char *times = strchr(argv[nth], 'x');
        for (int left = times ? atoi(argv[nth]) : 1; left > 0; left--)
            trade(atol(times ? times + 1 : argv[nth]), strchr(argv[nth], 's') ? RAGGED : DENSE);
    }
    if (rank == 0 && argc > 1) {
        CHECK_OK(MPIX_Weft_get_route(WORLD, 1, transport, device));
        printf("by %s on %s\n", transport, device);
    }
    return check_finish();
}
