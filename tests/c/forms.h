/* Calls a collective in each of its forms, on either kind of communicator. */
#ifndef WEFT_FORMS_H
#define WEFT_FORMS_H

#include "check.h"

static enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS } form;

/* Calls a collective in the current form; RUN_C calls its large-count twin. */
#define RUN(Name, name, ...) RUN_AS(MPI_##Name, MPI_I##name, MPI_##Name##_init, __VA_ARGS__)
#define RUN_C(Name, name, ...) RUN_AS(MPI_##Name##_c, MPI_I##name##_c, MPI_##Name##_init_c, __VA_ARGS__)

#define RUN_AS(blocking, nonblocking, persistent, ...)                  \
    do {                                                                \
        MPI_Request request = MPI_REQUEST_NULL;                         \
        if (form == BLOCKING) {                                         \
            CHECK_OK(blocking(__VA_ARGS__));                            \
        } else if (form == NONBLOCKING) {                               \
            CHECK_OK(nonblocking(__VA_ARGS__, &request));               \
        } else {                                                        \
            CHECK_OK(persistent(__VA_ARGS__, MPI_INFO_NULL, &request)); \
            CHECK_OK(MPI_Start(&request));                              \
        }                                                               \
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));                \
        if (form == PERSISTENT)                                         \
            CHECK_OK(MPI_Request_free(&request));                       \
    } while (0)

struct team {
    MPI_Comm comm;
    int rank, size, peers, is_inter;
};

static inline struct team team_of(MPI_Comm comm)
{
    struct team team = {.comm = comm};
    MPI_Comm_rank(comm, &team.rank);
    MPI_Comm_size(comm, &team.size);
    MPI_Comm_test_inter(comm, &team.is_inter);
    team.peers = team.size;
    if (team.is_inter)
        MPI_Comm_remote_size(comm, &team.peers);
    return team;
}

/* The even ranks of the world facing the odd ones, if there are any. */
static inline MPI_Comm even_and_odd(int rank, int size)
{
    MPI_Comm half, inter = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    if (size > 1)
        MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &inter);
    MPI_Comm_free(&half);
    return inter;
}

/* What to pass for a root with this rank in the world, on the world or on even_and_odd. */
static inline int root_argument(struct team t, int world_root)
{
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!t.is_inter)
        return world_root;
    return world_root == rank ? MPI_ROOT : world_root % 2 == rank % 2 ? MPI_PROC_NULL : world_root / 2;
}

#endif
