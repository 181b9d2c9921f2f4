/* Prints a line for each reduction and length, with a checksum of the first elements of its result. The inputs
 * are such that the order of the sum matters. It fails if any rank or any later call gets other bits. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "check.h"

enum { SHOWN = 16, LONGEST = 40000 };

static int rank, size;
static float in[LONGEST], out[LONGEST], first[LONGEST];

/* The inputs repeat, so every SHOWN-th element of a result is the same sum. */
static float input(int at)
{
    uint32_t mixed = (uint32_t)(1 + rank * SHOWN + at % SHOWN) * 0x9e3779b1u;
    mixed = (mixed ^ mixed >> 15) * 0x85ebca6bu;
    return ldexpf((float)(mixed >> 8) - 8388608.0f, mixed % 7);
}

/* Each returns how many elements this rank got. */
static int reduce(int count)
{
    MPI_Reduce(in, out, count, MPI_FLOAT, MPI_SUM, size / 2, MPI_COMM_WORLD);
    return rank == size / 2 ? count : 0;
}

static int allreduce(int count)
{
    MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    return count;
}

static int iallreduce(int count)
{
    MPI_Request request;
    MPI_Iallreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return count;
}

static int reduce_scatter(int count)
{
    int each = count / size / SHOWN * SHOWN;
    each = each ? each : SHOWN;
    MPI_Reduce_scatter_block(in, out, each, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    return each;
}

static uint64_t checksum(const float *values, int count)
{
    uint64_t sum = 0;
    for (const unsigned char *byte = (const void *)values; byte < (const unsigned char *)(values + count); byte++)
        sum = (sum ^ *byte) * 0x100000001b3u;
    return sum;
}

static void show(const char *name, int (*call)(int), int count, int calls, int is_alike)
{
    int got = call(count);
    memcpy(first, out, got * sizeof(float));
    while (--calls > 0) {
        memset(out, 0, got * sizeof(float));
        call(count);
        CHECK(memcmp(first, out, got * sizeof(float)) == 0);
    }
    uint64_t own = checksum(first, got), roots = own;
    MPI_Bcast(&roots, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    CHECK(!is_alike || own == roots);
    if (got > 0) {
        int repeats = memcmp(first, first + SHOWN, (got - SHOWN) * sizeof(float)) == 0;
        printf("%016llx %s %s %d %d\n", (unsigned long long)checksum(first, SHOWN), repeats ? "even" : "uneven",
               name, count, rank);
    }
}

int main(void)
{
    check_start(&rank, &size);
    for (int at = 0; at < LONGEST; at++)
        in[at] = input(at);
    const int counts[] = {SHOWN, 1000, LONGEST};
    for (int nth = 0; nth < 3; nth++) {
        /* The first calls come before the ranks of a host have boards, and the later ones after. */
        show("allreduce", allreduce, counts[nth], nth == 0 ? 100 : 2, 1);
        show("iallreduce", iallreduce, counts[nth], 2, 1);
        show("reduce", reduce, counts[nth], 2, 0);
        show("reduce_scatter", reduce_scatter, counts[nth], 2, 0);
    }
    return MPI_Finalize();
}
