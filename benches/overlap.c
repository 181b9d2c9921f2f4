/* How much of an operation's time rank 0 can hide behind other work, in percent: 100 less the time of its MPI
 * calls with work between them, as a share of that with none. Rank 1 waits in MPI throughout.
 * Usage: overlap send|allreduce compute|sleep
 * Sleep stands for work that leaves the rank's core free, as on a machine with cores to spare. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { DOUBLES = 1 << 20, TURNS = 21, WORK_FACTOR = 3 };

static int rank, reduces, sleeps;
static double given[2 * DOUBLES], got[DOUBLES];
static MPI_Datatype strided;

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void work(double seconds)
{
    if (sleeps)
        usleep((useconds_t)(seconds * 1e6));
    else
        for (double end = thread_seconds() + seconds; thread_seconds() < end;)
            ;
}

/* Time that the work loses to another thread on its core counts as the operation's. */
static double cost_with_work(double seconds)
{
    MPI_Request request;
    memset(got, 0, sizeof got);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    if (reduces)
        MPI_Iallreduce(given, got, DOUBLES, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    else if (rank == 0)
        MPI_Isend(given, 1, strided, 1, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Irecv(got, DOUBLES, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
    if (rank == 0 && seconds > 0)
        work(seconds);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    double cost = MPI_Wtime() - start - seconds;
    for (int i = 0; i < DOUBLES && rank == 1; i++)
        if (got[i] != 2.0 * i)
            MPI_Abort(MPI_COMM_WORLD, 1);
    return cost;
}

static int ascending(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static double median_cost(double seconds)
{
    double costs[TURNS];
    for (int turn = 0; turn < TURNS; turn++)
        costs[turn] = cost_with_work(seconds);
    qsort(costs, TURNS, sizeof *costs, ascending);
    return costs[TURNS / 2];
}

int main(int count, char **arguments)
{
    int size;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    reduces = count == 3 && strcmp(arguments[1], "allreduce") == 0;
    sleeps = count == 3 && strcmp(arguments[2], "sleep") == 0;
    if (size != 2 || count != 3 || !(reduces || strcmp(arguments[1], "send") == 0) ||
        !(sleeps || strcmp(arguments[2], "compute") == 0)) {
        fputs("usage: mpiexec -n 2 overlap send|allreduce compute|sleep\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    for (int i = 0; i < 2 * DOUBLES; i++)
        given[i] = i;
    /* A receiver could fetch contiguous data by itself. */
    MPI_Type_vector(DOUBLES, 1, 2, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    double alone = median_cost(0), beside = median_cost(WORK_FACTOR * alone);
    if (rank == 0)
        printf("%.0f %.0f\n", alone * 1e6, 100 * (1 - beside / alone));
    MPI_Type_free(&strided);
    return MPI_Finalize();
}
