/* Partitioned sends and receives around a ring, so that one rank also tries them with itself.
 * ranks: 1 3
 * env: WEFT_SHM_CROSS_COPY=off
 * env: WEFT_PROGRESS_THREAD=1 */
#include "check.h"
#include <pthread.h>

static int rank, size, left, right;

static int value(int sender, int round, int i)
{
    return sender * 1000003 + round * 1009 + i;
}

static void fill(int *data, int first, int count, int round)
{
    for (int i = first; i < first + count; i++)
        data[i] = value(rank, round, i);
}

static void make_pair(int *data, int sent, int *room, int received, int total, MPI_Request pair[2])
{
    CHECK_OK(MPI_Psend_init(data, sent, sent ? total / sent : 0, MPI_INT, right, 5, MPI_COMM_WORLD, MPI_INFO_NULL, pair));
    CHECK_OK(MPI_Precv_init(room, received, received ? total / received : 0, MPI_INT, left, 5, MPI_COMM_WORLD,
                            MPI_INFO_NULL, pair + 1));
}

static void free_pair(MPI_Request pair[2])
{
    CHECK_OK(MPI_Request_free(&pair[0]));
    CHECK_OK(MPI_Request_free(&pair[1]));
}

static int has_arrived(MPI_Request request, int partition)
{
    int flag;
    CHECK_OK(MPI_Parrived(request, partition, &flag));
    return flag;
}

/* The receiver's datatype has a gap after each int. Partitions are readied last first. */
static void transfer(int sent, int received, int total)
{
    int *data = malloc(total * sizeof(int) + 1), *room = calloc(2 * total + 1, sizeof(int)), count;
    MPI_Datatype spaced;
    MPI_Request pair[2];
    MPI_Status statuses[2];
    CHECK_OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced));
    CHECK_OK(MPI_Type_commit(&spaced));
    CHECK_OK(MPI_Precv_init(room, received, received ? total / received : 0, spaced, left, 1, MPI_COMM_WORLD,
                            MPI_INFO_NULL, &pair[1]));
    CHECK_OK(MPI_Type_free(&spaced));
    CHECK_OK(MPI_Psend_init(data, sent, sent ? total / sent : 0, MPI_INT, right, 1, MPI_COMM_WORLD, MPI_INFO_NULL, pair));
    for (int round = 0; round < 3; round++) {
        CHECK_OK(MPI_Startall(2, pair));
        for (int partition = sent - 1; partition >= 0; partition--) {
            fill(data, partition * (total / sent), total / sent, round);
            CHECK_OK(MPI_Pready(partition, pair[0]));
        }
        for (int partition = 0; round == 1 && partition < received; partition++) {
            while (!has_arrived(pair[1], partition)) {}
            for (int i = partition * (total / received); i < (partition + 1) * (total / received); i++)
                CHECK_EQ(room[2 * i], value(left, round, i));
        }
        CHECK_OK(MPI_Waitall(2, pair, statuses));
        CHECK_OK(MPI_Get_count(&statuses[1], MPI_INT, &count));
        CHECK(count == total && statuses[1].MPI_SOURCE == left && statuses[1].MPI_TAG == 1);
        for (int i = 0; i < total; i++)
            CHECK(room[2 * i] == value(left, round, i) && room[2 * i + 1] == 0);
    }
    free_pair(pair);
    free(data);
    free(room);
}

/* Three partitions feed two, so the middle one belongs to both. */
static void arrive_one_by_one(void)
{
    int data[6], room[6], flag;
    MPI_Request pair[2];
    make_pair(data, 3, room, 2, 6, pair);
    CHECK(has_arrived(pair[1], 0) && has_arrived(MPI_REQUEST_NULL, 0));
    CHECK_OK(MPI_Startall(2, pair));
    fill(data, 0, 6, 0);
    CHECK_OK(MPI_Pready_list(2, (int[]){2, 1}, pair[0]));
    while (!has_arrived(pair[1], 1)) {}
    CHECK(room[3] == value(left, 0, 3) && !has_arrived(pair[1], 0));
    for (int i = 0; i < 2; i++) {
        CHECK_OK(MPI_Request_get_status(pair[i], &flag, MPI_STATUS_IGNORE));
        CHECK(!flag);
    }
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_OK(MPI_Pready(0, pair[0]));
    do
        CHECK_OK(MPI_Request_get_status(pair[1], &flag, MPI_STATUS_IGNORE));
    while (!flag);
    CHECK_OK(MPI_Test(&pair[1], &flag, MPI_STATUS_IGNORE));
    CHECK(flag && room[0] == value(left, 0, 0));
    CHECK_OK(MPI_Waitall(2, pair, MPI_STATUSES_IGNORE));
    free_pair(pair);
}

/* Two pairs with one tag are started in the other order, beside an ordinary message. */
static void match_by_init(void)
{
    int data[2] = {10, 20}, room[2] = {0}, ordinary = 0, flag;
    MPI_Request pairs[2][2], any;
    CHECK_OK(MPI_Irecv(&ordinary, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &any));
    for (int i = 0; i < 2; i++)
        make_pair(&data[i], 1, &room[i], 1, 1, pairs[i]);
    CHECK_OK(MPI_Send(&(int){30}, 1, MPI_INT, right, 5, MPI_COMM_WORLD));
    CHECK_OK(MPI_Wait(&any, MPI_STATUS_IGNORE));
    for (int i = 1; i >= 0; i--) {
        CHECK_OK(MPI_Start(&pairs[i][0]));
        CHECK_OK(MPI_Pready(0, pairs[i][0]));
    }
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE));
    for (int i = 0; i < 2; i++) {
        CHECK_OK(MPI_Start(&pairs[i][1]));
        CHECK_OK(MPI_Waitall(2, pairs[i], MPI_STATUSES_IGNORE));
        free_pair(pairs[i]);
    }
    CHECK(!flag && room[0] == 10 && room[1] == 20 && ordinary == 30);
}

enum { THREADS = 4, PARTITIONS = 64, EACH = 20000 };
static int many[2][PARTITIONS * EACH];
static MPI_Request shared[2];

static void *ready_some(void *first)
{
    for (int partition = *(int *)first; partition < PARTITIONS; partition += THREADS) {
        fill(many[0], partition * EACH, EACH, 7);
        CHECK_OK(MPI_Pready(partition, shared[0]));
    }
    return NULL;
}

static void ready_from_threads(void)
{
    pthread_t threads[THREADS];
    int firsts[THREADS] = {0, 1, 2, 3};
    make_pair(many[0], PARTITIONS, many[1], 8, PARTITIONS * EACH, shared);
    CHECK_OK(MPI_Startall(2, shared));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, ready_some, &firsts[i]));
    CHECK_OK(MPI_Waitall(2, (MPI_Request[]){shared[0], shared[1]}, MPI_STATUSES_IGNORE));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
    for (int i = 0; i < PARTITIONS * EACH; i++)
        CHECK_EQ(many[1][i], value(left, 7, i));
    free_pair(shared);
}

/* Across an intercommunicator, the receiver starts before the sender's init and then waits for something else. */
static void progress_in_other_calls(void)
{
    MPI_Comm half, inter;
    MPI_Request request;
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &half));
    CHECK_OK(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == 0, 0, &inter));
    if (rank == 0) {
        CHECK_OK(MPI_Precv_init(many[1], 1, 10 * EACH, MPI_INT, 0, 0, inter, MPI_INFO_NULL, &request));
        CHECK_OK(MPI_Start(&request));
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, inter));
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_EQ(many[1][10 * EACH - 1], value(1, 7, 10 * EACH - 1));
    } else if (rank == 1) {
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Psend_init(many[0], 2, 5 * EACH, MPI_INT, 0, 0, inter, MPI_INFO_NULL, &request));
        CHECK_OK(MPI_Start(&request));
        CHECK_OK(MPI_Pready_range(0, 1, request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, inter));
    }
    CHECK_OK(MPI_Comm_free(&inter));
    if (rank < 2)
        CHECK_OK(MPI_Request_free(&request));
    CHECK_OK(MPI_Comm_free(&half));
}

int main(void)
{
    check_start(&rank, &size);
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    int shapes[][3] = {{1, 1, 1}, {4, 6, 12}, {7, 2, 14000}, {2, 5, 100000}, {3000, 3, 3000}, {3, 2, 0}, {0, 0, 0}, {0, 2, 0}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        transfer(shapes[i][0], shapes[i][1], shapes[i][2]);
    arrive_one_by_one();
    match_by_init();
    ready_from_threads();
    if (size > 1)
        progress_in_other_calls();
    return check_finish();
}
