/* Nothing to move is ordinary, in every collective and form: null buffers, repeated displacements, and an
 * empty type against a zero count. One communicator serves throughout, so it comes to have boards.
 * ranks: 1 2 4 */
#include "forms.h"

#include <string.h>

enum { MOST = 4, LONG = 3000, GAP = -7, WAYS = 3 };

static MPI_Datatype empty;
static MPI_Op never;

static void never_applied(void *in, void *inout, int *len, MPI_Datatype *datatype)
{
    int bytes;
    (void)in, (void)inout;
    MPI_Type_size(*datatype, &bytes);
    CHECK_EQ(*len * bytes, 0);
}

/* A buffer without data, with a list that says the same for each peer. */
struct nothing {
    void *at;
    int count, counts[MOST], displs[MOST];
    MPI_Datatype type, types[MOST];
};

static int untouched = GAP;

static struct nothing nothing(int way)
{
    struct nothing n = {.at = way % WAYS == 2 ? &untouched : NULL};
    n.count = way % WAYS == 1 ? 5 : 0;
    n.type = n.count ? empty : MPI_INT;
    for (int peer = 0; peer < MOST; peer++)
        n.counts[peer] = n.count, n.types[peer] = n.type;
    return n;
}

/* Shows a message or a post that an empty collective has left behind. */
static void check_in_step(struct team t)
{
    int one = 1, sum;
    RUN(Allreduce, allreduce, &one, &sum, 1, MPI_INT, MPI_SUM, t.comm);
    CHECK_EQ(sum, t.peers);
    CHECK_EQ(untouched, GAP);
}

static void move_nothing(struct team t, int root, struct nothing s, struct nothing r)
{
    RUN(Bcast, bcast, s.at, s.count, s.type, root, t.comm);
    RUN(Gather, gather, s.at, s.count, s.type, r.at, r.count, r.type, root, t.comm);
    RUN(Gatherv, gatherv, s.at, s.count, s.type, r.at, r.counts, r.displs, r.type, root, t.comm);
    RUN(Scatter, scatter, s.at, s.count, s.type, r.at, r.count, r.type, root, t.comm);
    RUN(Scatterv, scatterv, s.at, s.counts, s.displs, s.type, r.at, r.count, r.type, root, t.comm);
    for (int in_place = 0; in_place <= !t.is_inter; in_place++) {
        void *from = in_place ? MPI_IN_PLACE : s.at;
        RUN(Allgather, allgather, from, s.count, s.type, r.at, r.count, r.type, t.comm);
        RUN(Allgatherv, allgatherv, from, s.count, s.type, r.at, r.counts, r.displs, r.type, t.comm);
        RUN(Alltoall, alltoall, from, s.count, s.type, r.at, r.count, r.type, t.comm);
        RUN(Alltoallv, alltoallv, from, s.counts, s.displs, s.type, r.at, r.counts, r.displs, r.type, t.comm);
        RUN(Alltoallw, alltoallw, from, s.counts, s.displs, s.types, r.at, r.counts, r.displs, r.types, t.comm);
    }
    check_in_step(t);
}

static void reduce_nothing(struct team t, int root, struct nothing n, MPI_Op op)
{
    RUN(Reduce, reduce, n.at, n.at, n.count, n.type, op, root, t.comm);
    for (int in_place = 0; in_place <= !t.is_inter; in_place++) {
        void *from = in_place ? MPI_IN_PLACE : n.at;
        RUN(Allreduce, allreduce, from, n.at, n.count, n.type, op, t.comm);
        RUN(Reduce_scatter_block, reduce_scatter_block, from, n.at, n.count, n.type, op, t.comm);
        RUN(Reduce_scatter, reduce_scatter, from, n.at, n.counts, n.type, op, t.comm);
        if (!t.is_inter) {
            RUN(Scan, scan, from, n.at, n.count, n.type, op, t.comm);
            RUN(Exscan, exscan, from, n.at, n.count, n.type, op, t.comm);
        }
    }
    check_in_step(t);
}

static int share(int givers, int rank)
{
    return givers >> rank & 1 ? 1 + rank % 2 * LONG : 0;
}

static int *blank(int count)
{
    return count ? memset(malloc(count * sizeof(int)), 0xff, count * sizeof(int)) : NULL;
}

/* Only the ranks in the set `givers` have a block. The others pass null, and have the displacement of the next. */
static void some_give_nothing(struct team t, int root, int givers)
{
    int counts[MOST], displs[MOST], own_counts[MOST], zeros[MOST] = {0}, total = 0, count = share(givers, t.rank);
    for (int peer = 0; peer < t.peers; peer++) {
        displs[peer] = total;
        total += counts[peer] = share(givers, peer);
        own_counts[peer] = count;
    }
    int *own = blank(count), *expected = blank(total), *all[3], *back = blank(count);
    for (int i = 0; i < count; i++)
        own[i] = t.rank + MOST * i;
    for (int peer = 0; peer < t.peers; peer++)
        for (int i = 0; i < counts[peer]; i++)
            expected[displs[peer] + i] = peer + MOST * i;

    int is_root = root == MPI_ROOT || (!t.is_inter && root == t.rank);
    int given = count || t.rank % 2 ? count : 5;
    MPI_Datatype type = given == count ? MPI_INT : empty;
    for (int call = 0; call < 3; call++)
        all[call] = call > 0 || is_root ? blank(total) : NULL;
    RUN(Gatherv, gatherv, own, given, type, all[0], counts, displs, MPI_INT, root, t.comm);
    RUN(Allgatherv, allgatherv, own, given, type, all[1], counts, displs, MPI_INT, t.comm);
    RUN(Alltoallv, alltoallv, own, own_counts, zeros, MPI_INT, all[2], counts, displs, MPI_INT, t.comm);
    RUN(Scatterv, scatterv, all[0], counts, displs, MPI_INT, back, given, type, root, t.comm);
    for (int i = 0; root >= 0 && i < count; i++)
        CHECK_EQ(back[i], own[i]);
    if (!t.is_inter) {
        RUN(Reduce_scatter, reduce_scatter, expected, back, counts, MPI_INT, MPI_SUM, t.comm);
        for (int i = 0; i < count; i++)
            CHECK_EQ(back[i], t.size * own[i]);
    }
    for (int call = 0; call < 3; call++) {
        CHECK(!all[call] || memcmp(all[call], expected, total * sizeof(int)) == 0);
        free(all[call]);
    }
    free(own), free(expected), free(back);
}

static void all_cases(struct team t, int rank, int size)
{
    for (int way = 0; way < WAYS * WAYS; way++) {
        int root = root_argument(t, way % size);
        move_nothing(t, root, nothing(way + rank), nothing(way / WAYS + rank));
        if (way < 2 * WAYS)
            reduce_nothing(t, root, nothing(way), way < WAYS ? MPI_SUM : never);
    }
    for (int givers = 0; givers < 1 << size; givers++)
        some_give_nothing(t, root_argument(t, givers / 3 % size), givers);
}

int main(void)
{
    int rank, size;
    check_start(&rank, &size);
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    MPI_Op_create(never_applied, 0, &never);
    MPI_Comm inter = even_and_odd(rank, size);
    for (form = 0; form < FORMS; form++) {
        all_cases(team_of(MPI_COMM_WORLD), rank, size);
        if (size > 1)
            all_cases(team_of(inter), rank, size);
    }
    return check_finish();
}
