/* What the tests of sessions and of repeated starts share. */
#ifndef WEFT_SESSIONS_H
#define WEFT_SESSIONS_H

#include "check.h"

/* Known without MPI. */
static inline int launched_rank(void)
{
    return getenv("WEFT_RANK") ? atoi(getenv("WEFT_RANK")) : 0;
}

static inline MPI_Session open_session(void)
{
    MPI_Session session;
    CHECK_OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    return session;
}

/* Of the first `count` ranks of the job, or of all if that is 0. */
static inline MPI_Comm comm_of_first(MPI_Session session, int count, const char *tag)
{
    MPI_Group world, group;
    MPI_Comm comm;
    int size;
    CHECK_OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &world));
    CHECK_OK(MPI_Group_size(world, &size));
    CHECK_OK(MPI_Group_range_incl(world, 1, (int[][3]){{0, (count ? count : size) - 1, 1}}, &group));
    CHECK_OK(MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
    CHECK_OK(MPI_Group_free(&group));
    CHECK_OK(MPI_Group_free(&world));
    return comm;
}

/* Enough collectives to get boards, and a large message around the ring. */
static inline void talk(MPI_Comm comm, int salt)
{
    enum { COUNT = 40000 };
    int rank, size, sum, *data = malloc(2 * COUNT * sizeof *data);
    CHECK_OK(MPI_Comm_rank(comm, &rank));
    CHECK_OK(MPI_Comm_size(comm, &size));
    for (int round = 0; round < 6; round++) {
        CHECK_OK(MPI_Allreduce(&(int){rank + salt + round}, &sum, 1, MPI_INT, MPI_SUM, comm));
        CHECK_EQ(sum, size * (size - 1) / 2 + size * (salt + round));
    }
    int left = (rank + size - 1) % size;
    for (int i = 0; i < COUNT; i++)
        data[i] = i + rank + salt;
    CHECK_OK(MPI_Sendrecv(data, COUNT, MPI_INT, (rank + 1) % size, 0, data + COUNT, COUNT, MPI_INT, left, MPI_ANY_TAG,
                          comm, MPI_STATUS_IGNORE));
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(data[COUNT + i], i + left + salt);
    free(data);
}

/* A whole session in which the first `count` ranks talk. */
static inline void talk_in_session(int count, const char *tag, int salt)
{
    MPI_Session session = open_session();
    MPI_Comm comm = comm_of_first(session, count, tag);
    talk(comm, salt);
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_OK(MPI_Session_finalize(&session));
    CHECK(session == MPI_SESSION_NULL);
}

static inline void check_world_model(int initialized, int finalized)
{
    int flags[2];
    CHECK_OK(MPI_Initialized(&flags[0]));
    CHECK_OK(MPI_Finalized(&flags[1]));
    CHECK(flags[0] == initialized && flags[1] == finalized);
}

static inline int say_ok(void)
{
    if (launched_rank() == 0)
        puts("ok");
    return 0;
}

#endif
