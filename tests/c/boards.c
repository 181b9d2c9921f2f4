/* More communicators than a process has boards are made, used and freed in changing orders, by ranks that
 * come late.
 * emulated: no, since boards lie in shared memory
 * ranks: 2 3 19
 * seconds: 240 */
#include "forms.h"

#include <string.h>
#include <unistd.h>

enum { COMMS = 16, MOST = 19, LONGEST = 330001 };
enum { BARRIER, BCAST, REDUCE, ALLREDUCE, ALLGATHER, ALLTOALL, REDUCE_SCATTER, KINDS };

static long in[LONGEST], out[LONGEST + 1];

/* The same sequence on every rank. */
static int pick(int choices)
{
    static unsigned long state = 1;
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    return (int)((state >> 33) % choices);
}

/* Runs a collective whose larger buffer has about `length` items, which differ from call to call by `salt`. */
static void run(struct team t, int kind, int length, int root, long salt)
{
    int is_blocked = kind >= ALLGATHER, block = length < t.size ? 1 : length / t.size;
    int given = kind == ALLGATHER ? block : is_blocked ? block * t.size : length, taken = length;
    long *result = out;
    for (int i = 0; i < given; i++)
        in[i] = salt + i * MOST + t.rank;
    if (kind == BARRIER || (kind == REDUCE && t.rank != root))
        taken = 0;
    else if (is_blocked)
        taken = kind == REDUCE_SCATTER ? block : block * t.size;
    memset(out, 0xff, (taken + 1) * sizeof(long));

    switch (kind) {
    case BARRIER: CHECK_OK(MPI_Barrier(t.comm)); break;
    case BCAST: CHECK_OK(MPI_Bcast(result = t.rank == root ? in : out, length, MPI_LONG, root, t.comm)); break;
    case REDUCE: CHECK_OK(MPI_Reduce(in, out, length, MPI_LONG, MPI_SUM, root, t.comm)); break;
    case ALLREDUCE: CHECK_OK(MPI_Allreduce(in, out, length, MPI_LONG, MPI_SUM, t.comm)); break;
    case ALLGATHER: CHECK_OK(MPI_Allgather(in, block, MPI_LONG, out, block, MPI_LONG, t.comm)); break;
    case ALLTOALL: CHECK_OK(MPI_Alltoall(in, block, MPI_LONG, out, block, MPI_LONG, t.comm)); break;
    default: CHECK_OK(MPI_Reduce_scatter_block(in, out, block, MPI_LONG, MPI_SUM, t.comm));
    }

    int skipped = kind == ALLTOALL || kind == REDUCE_SCATTER ? t.rank * block : 0;
    for (int i = 0; i < taken; i++) {
        long base = salt + (long)(skipped + (is_blocked ? i % block : i)) * MOST;
        if (kind == BCAST || kind == ALLGATHER || kind == ALLTOALL)
            CHECK_EQ(result[i], base + (kind == BCAST ? root : i / block));
        else
            CHECK_EQ(result[i], base * t.size + t.size * (t.size - 1) / 2);
    }
    CHECK_EQ(out[taken], -1);
}

/* Every rank picks alike, whatever the size of its own communicator. */
static void run_any(MPI_Comm comm, int kind, int length)
{
    struct team t = team_of(comm);
    int root = pick(MOST) % t.size, is_late = pick(20 * MOST) == t.rank;
    if (is_late)
        usleep(5000);
    run(t, kind, length, root, pick(1 << 30));
}

static void use(MPI_Comm comm, int calls)
{
    static const int lengths[] = {1, 1, 1, 6, 7, 100, 1000, 8192, 8193};
    while (calls--) {
        int kind = pick(KINDS);
        run_any(comm, kind, lengths[pick(sizeof lengths / sizeof *lengths)]);
    }
}

/* All ranks in their order or in another, or some of them. */
static MPI_Comm make(int rank, int size)
{
    MPI_Comm comm;
    int shape = pick(4), turn = pick(size);
    if (shape == 0)
        CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    else
        CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, shape == 1 && (rank + turn) % 3 == 0, (turn + size - rank) % size, &comm));
    return comm;
}

static void come_and_go(int rank, int size)
{
    MPI_Comm comms[COMMS];
    for (int i = 0; i < COMMS; i++)
        use(comms[i] = make(rank, size), 8);
    for (int round = 0, rounds = effort(size < MOST ? 300 : 42, 42); round < rounds; round++) {
        MPI_Comm *comm = &comms[pick(COMMS)];
        use(*comm, 1 + pick(12));
        if (round < 2 * KINDS)
            run_any(*comm, round % KINDS, LONGEST);
        if (pick(2)) {
            CHECK_OK(MPI_Comm_free(comm));
            use(*comm = make(rank, size), pick(8));
        }
    }
    for (int i = 0; i < COMMS; i++)
        CHECK_OK(MPI_Comm_free(&comms[i * 7 % COMMS]));
}

/* A sleeper that nobody wakes looks again after a second. A busy machine may be as slow, but not every time. */
static void check_woken(struct team t, int kind, int length, int calls, int late)
{
    for (int tries = 0; tries < 5; tries++) {
        CHECK_OK(MPI_Barrier(t.comm));
        double seconds = -MPI_Wtime();
        if (t.rank == late)
            usleep(40000);
        for (int call = 0; call < calls; call++)
            run(t, kind, length, 0, call);
        seconds += MPI_Wtime();
        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, t.comm));
        if (seconds < 0.9)
            return;
    }
    check_failed(__FILE__, __LINE__, "%d of collective %d on %d items slept on after rank %d came", calls, kind,
                 length, late);
}

static void sleepers(struct team t)
{
    for (int late = 0; late < t.size; late += t.size - 1) {
        for (int kind = 0; kind < KINDS; kind++)
            check_woken(t, kind, 1, 1, late);
        check_woken(t, ALLREDUCE, 20000, 1, late);
        /* Those who only give run ahead until their board is full. */
        check_woken(t, BCAST, 1, 80, late);
        check_woken(t, REDUCE, 100, 12, late);
    }
}

/* With these values the order of the operands shows in the result. */
static void same_bits(struct team t, int length)
{
    double *own = malloc(3 * length * sizeof(double)), *result = own + length, *first = result + length;
    const MPI_Op ops[] = {MPI_SUM, MPI_MAX};
    for (int i = 0; i < length; i++) {
        unsigned long nan_bits = 0x7ff8000000000001 + t.rank;
        own[i] = i % 3 == 0 ? (t.rank % 2 ? 0.0 : -0.0) : 1.0 / (3 + i + 7 * t.rank);
        if (i % 3 == 1)
            memcpy(&own[i], &nan_bits, sizeof(double));
    }
    for (int op = 0; op < 2; op++) {
        RUN(Allreduce, allreduce, own, result, length, MPI_DOUBLE, ops[op], t.comm);
        memcpy(first, result, length * sizeof(double));
        CHECK_OK(MPI_Bcast(first, length, MPI_DOUBLE, 0, t.comm));
        CHECK(memcmp(first, result, length * sizeof(double)) == 0);
    }
    free(own);
}

int main(void)
{
    int rank, size;
    check_start(&rank, &size);
    come_and_go(rank, size);
    use(MPI_COMM_WORLD, 20);
    if (effort(1, 0))
        sleepers(team_of(MPI_COMM_WORLD));
    for (form = 0; form < FORMS; form++)
        for (int length = 3; length < 100000; length *= 30)
            same_bits(team_of(MPI_COMM_WORLD), length);
    return check_finish();
}
