/* Millions of 8-byte messages a second from rank 0 to rank 1, with two threads in each. Each pair of threads has
 * its own tag, and exchanges windows of messages and an answer. */
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

enum { THREADS = 2, WINDOW = 64, WINDOWS_PER_LOOK = 16 };

static int rank;
static long messages[THREADS];
static double end;

static void *stream(void *argument)
{
    int tag = (int)(intptr_t)argument, goes_on = 1;
    long values[WINDOW], count = 0;
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];
    for (long window = 1; goes_on; window++, count += WINDOW) {
        for (int i = 0; i < WINDOW; i++) {
            values[i] = rank == 0 ? count + i : -1;
            if (rank == 0)
                MPI_Isend(&values[i], 1, MPI_LONG, 1, tag, MPI_COMM_WORLD, &requests[i]);
            else
                MPI_Irecv(&values[i], 1, MPI_LONG, 0, tag, MPI_COMM_WORLD, &requests[i]);
        }
        MPI_Waitall(WINDOW, requests, statuses);
        for (int i = 0; i < WINDOW; i++)
            if (values[i] != count + i)
                MPI_Abort(MPI_COMM_WORLD, 1);
        if (rank == 0) {
            MPI_Recv(&goes_on, 1, MPI_INT, 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            goes_on = window % WINDOWS_PER_LOOK || MPI_Wtime() < end;
            MPI_Send(&goes_on, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
        }
    }
    messages[tag] = count;
    return NULL;
}

static double rate_over(double seconds)
{
    pthread_t threads[THREADS];
    long total = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    end = start + seconds;
    for (intptr_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, stream, (void *)i) != 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        total += messages[i];
    }
    return total / (MPI_Wtime() - start);
}

int main(void)
{
    int level, size;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (level != MPI_THREAD_MULTIPLE || size != 2) {
        fputs("thread-rate needs MPI_THREAD_MULTIPLE and two ranks\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    rate_over(0.1);
    double rate = rate_over(1);
    if (rank == 0)
        printf("%.3f\n", rate / 1e6);
    return MPI_Finalize();
}
