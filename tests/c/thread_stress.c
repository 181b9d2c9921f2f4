/* Eight threads in each rank mix all kinds of call. A seed gives each thread its script, which is the same in
 * all ranks. Usage: thread_stress [FIRST_SEED LAST_SEED]
 * ranks: 1 2 3
 * env: WEFT_PROGRESS_THREAD=1 */
#include <pthread.h>
#include <stdatomic.h>

#include "messages.h"

enum { THREADS = 8, STEPS = 40, MOST_INTS = 20000 };

/* Tags in MPI_COMM_WORLD, to each of which a thread adds its number. */
enum { DATA_TAG = 0, READY_TAG = THREADS, UNMATCHED_TAG = 2 * THREADS };

typedef struct {
    int number;
    uint64_t random;
    MPI_Comm comm;
    MPI_Request flush;
} Thread;

static int peer;

/* All threads compete for its messages. */
static MPI_Comm pool;
static atomic_llong pool_balance;

static int below(Thread *thread, int limit)
{
    return (int)(next_random(&thread->random) % (uint64_t)limit);
}

static size_t bytes_for(int choice)
{
    static const int limits[] = {1, 16, 16, 16, 100, 100, SMALL, SMALL, SMALL, 40 * KIB, 200 * KIB};
    return (size_t)(choice / COUNT_OF(limits) % limits[choice % COUNT_OF(limits)]);
}

static void complete(Thread *thread, MPI_Request requests[2], MPI_Status *first)
{
    MPI_Status statuses[2];
    int way = below(thread, 5), indices[2], count = 0;
    if (way == 0)
        MPI_Waitall(2, requests, statuses);
    while (way == 1 && !count)
        MPI_Testall(2, requests, &count, statuses);
    if (way <= 1 && first)
        *first = statuses[0];
    while (way > 1) {
        if (way == 2) {
            MPI_Waitany(2, requests, indices, statuses);
            count = indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : 1;
        } else {
            (way == 3 ? MPI_Waitsome : MPI_Testsome)(2, requests, &count, indices, statuses);
        }
        if (count == MPI_UNDEFINED)
            return;
        for (int i = 0; i < count; i++)
            if (indices[i] == 0 && first)
                *first = statuses[i];
    }
}

static void receive_somehow(Thread *thread, Buffer *in, int from, int tag, MPI_Comm comm, MPI_Status *status)
{
    MPI_Message message = MPI_MESSAGE_NULL;
    int way = below(thread, 5), found = 0;
    if (way == 1)
        MPI_Probe(from, tag, comm, status);
    if (way == 2)
        MPI_Mprobe(from, tag, comm, &message, status);
    while (way == 3 && !found)
        MPI_Iprobe(from, tag, comm, &found, status);
    while (way == 4 && !found)
        MPI_Improbe(from, tag, comm, &found, &message, status);
    CHECK(way == 0 || describes(status, peer, DATA_TAG + thread->number, in->bytes));
    if (message != MPI_MESSAGE_NULL)
        MPI_Mrecv(DATA(*in), &message, status);
    else
        MPI_Recv(DATA(*in), from, tag, comm, status);
}

static void exchange(Thread *thread)
{
    size_t bytes = bytes_for(below(thread, 1 << 30));
    uint64_t seed = next_random(&thread->random);
    Buffer out = outgoing(bytes, below(thread, 2) * below(thread, LAYOUTS), seed + rank);
    Buffer in = incoming(bytes, below(thread, 2) * below(thread, LAYOUTS));
    bool is_wild = below(thread, 2);
    MPI_Comm comm = is_wild ? thread->comm : WORLD;
    int tag = DATA_TAG + thread->number, ready = READY_TAG + thread->number, mode = below(thread, 3);
    int from = below(thread, 2) ? MPI_ANY_SOURCE : peer, wanted = is_wild ? MPI_ANY_TAG : tag;
    MPI_Request requests[2];
    MPI_Status status;
    switch (below(thread, 5)) {
    case 0:
        MPI_Sendrecv(DATA(out), peer, tag, DATA(in), peer, wanted, comm, &status);
        break;
    case 1:
        (mode == 0 ? MPI_Isend : mode == 1 ? MPI_Issend : MPI_Ibsend)(DATA(out), peer, tag, comm, requests);
        receive_somehow(thread, &in, from, wanted, comm, &status);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        break;
    case 2:
        MPI_Irecv(DATA(in), from, wanted, comm, requests);
        (mode == 0 ? MPI_Send : mode == 1 ? MPI_Ssend : MPI_Bsend)(DATA(out), peer, tag, comm);
        MPI_Wait(requests, &status);
        break;
    case 3:
        MPI_Irecv(DATA(in), from, wanted, comm, &requests[0]);
        MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, ready, NULL, 0, MPI_BYTE, peer, ready, WORLD, &status);
        MPI_Irsend(DATA(out), peer, tag, comm, &requests[1]);
        complete(thread, requests, &status);
        break;
    default:
        MPI_Recv_init(DATA(in), from, wanted, comm, &requests[0]);
        (mode ? MPI_Send_init : MPI_Ssend_init)(DATA(out), peer, tag, comm, &requests[1]);
        for (int round = 0; round < 2; round++) {
            blank(&in);
            MPI_Startall(2, requests);
            complete(thread, requests, &status);
            CHECK(holds(&in, seed + peer, bytes));
        }
        MPI_Request_free(&requests[0]);
        MPI_Request_free(&requests[1]);
    }
    CHECK(describes(&status, peer, tag, bytes) && arrived(&in, seed + peer));
    release(&out);
}

/* A message's tag tells its size and its bytes. */
static void use_pool(Thread *thread)
{
    int tag = below(thread, 1 << 30);
    Buffer out = outgoing(bytes_for(tag), DENSE, tag);
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Status status;
    MPI_Isend(DATA(out), peer, tag, pool, &requests[1]);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, pool, &message, &status);
    int found = status.MPI_TAG;
    Buffer in = incoming(bytes_for(found), below(thread, LAYOUTS));
    MPI_Imrecv(DATA(in), &message, &requests[0]);
    complete(thread, requests, &status);
    CHECK(describes(&status, peer, found, in.bytes) && arrived(&in, found));
    pool_balance += tag - found;
    release(&out);
}

/* A flush also waits for other threads' messages, whose receivers may be flushing too. So a thread blocks on
 * one only when its script is over. */
static void flush_buffer(Thread *thread)
{
    int is_done;
    Buffer out = outgoing(SMALL, DENSE, 1);
    MPI_Bsend(DATA(out), peer, 0, thread->comm);
    CHECK(next_is(SMALL, 1, peer, 0, thread->comm));
    MPI_Test(&thread->flush, &is_done, MPI_STATUS_IGNORE);
    if (is_done)
        MPI_Buffer_iflush(&thread->flush);
    release(&out);
}

static void *cancel_it(void *request)
{
    MPI_Cancel(request);
    return NULL;
}

static void *complete_it(void *request)
{
    MPI_Grequest_complete(*(MPI_Request *)request);
    return NULL;
}

static int query_request(void *calls, MPI_Status *status)
{
    *(int *)calls += 1;
    return MPI_Status_set_cancelled(status, 1);
}

static int free_request(void *calls)
{
    *(int *)calls += 10;
    return MPI_SUCCESS;
}

static int cancel_request(void *calls, int is_complete)
{
    *(int *)calls += 100 + is_complete;
    return MPI_SUCCESS;
}

/* Waits for a request that only another thread can end. */
static void depend_on_another_thread(Thread *thread)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    int way = below(thread, 3), calls = 0, tag = UNMATCHED_TAG + thread->number;
    if (way == 0)
        MPI_Grequest_start(query_request, free_request, cancel_request, &calls, requests);
    else if (way == 1)
        MPI_Irecv(&calls, 1, MPI_INT, peer, tag, WORLD, requests);
    else
        MPI_Issend(&calls, 1, MPI_INT, peer, tag + THREADS, WORLD, requests);
    MPI_Request copy = requests[0];
    MPI_Status status;
    pthread_t other;
    CHECK(pthread_create(&other, NULL, way == 0 ? complete_it : cancel_it, &copy) == 0);
    complete(thread, requests, &status);
    pthread_join(other, NULL);
    CHECK(was_cancelled(&status));
    CHECK_EQ(calls, way == 0 ? 11 : 0);
}

/* It calls MPI itself, as a user's operation may. */
static void add_ints(void *in, void *inout, int *count, MPI_Datatype *type)
{
    MPI_Reduce_local(in, inout, *count, *type, MPI_SUM);
}

static void check_collectives(Thread *thread, MPI_Comm comm)
{
    int members, me, count = below(thread, 8) ? 1 + below(thread, 3) : below(thread, MOST_INTS);
    MPI_Comm_size(comm, &members);
    MPI_Comm_rank(comm, &me);
    int way = below(thread, 6), root = below(thread, members);
    int *given = allocate(count * sizeof(int)), *got = allocate(count * members * sizeof(int));
    MPI_Op op = MPI_SUM;
    MPI_Request requests[2];
    if (below(thread, 2))
        MPI_Op_create(add_ints, below(thread, 2), &op);
    /* Calls that repeat come to use boards and kept schedules. */
    for (int rounds = count > 3 ? 1 : 3; rounds > 0; rounds--) {
        int base = below(thread, 1000);
        for (int i = 0; i < count; i++)
            given[i] = base + i + me;
        if (way == 0) {
            MPI_Bcast(given, count, MPI_INT, root, comm);
            for (int i = 0; i < count; i++)
                CHECK_EQ(given[i], base + i + root);
            continue;
        }
        if (way == 1) {
            MPI_Allgather(given, count, MPI_INT, got, count, MPI_INT, comm);
            for (int i = 0; i < count * members; i++)
                CHECK_EQ(got[i], base + i % count + i / count);
            continue;
        }
        if (way == 2) {
            MPI_Iallreduce(given, got, count, MPI_INT, op, comm, &requests[0]);
            MPI_Ibarrier(comm, &requests[1]);
            complete(thread, requests, NULL);
        } else if (way == 3) {
            MPI_Allreduce_init(given, got, count, MPI_INT, op, comm, MPI_INFO_NULL, requests);
            MPI_Start(requests);
            MPI_Barrier(comm);
            MPI_Wait(requests, MPI_STATUS_IGNORE);
            MPI_Request_free(requests);
        } else {
            MPI_Allreduce(given, got, count, MPI_INT, op, comm);
        }
        for (int i = 0; i < count; i++)
            CHECK_EQ(got[i], members * (base + i) + members * (members - 1) / 2);
    }
    if (op != MPI_SUM)
        MPI_Op_free(&op);
    free(given);
    free(got);
}

static void use_collectives(Thread *thread)
{
    check_collectives(thread, thread->comm);
}

static int copy_attribute(MPI_Comm comm, int key, void *alive, void *value, void *copy, int *is_copied)
{
    ++*(int *)alive;
    CHECK(value == alive);
    return MPI_Comm_get_attr(comm, key, copy, is_copied);
}

static int delete_attribute(MPI_Comm comm, int key, void *value, void *alive)
{
    CHECK(comm != MPI_COMM_NULL && key != MPI_KEYVAL_INVALID && value == alive);
    --*(int *)alive;
    return MPI_SUCCESS;
}

static void make_objects(Thread *thread)
{
    MPI_Comm made;
    MPI_Group world, group;
    MPI_Info info;
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    int way = below(thread, 5), key, alive = 1, place, reversed[][3] = {{size - 1, 0, -1}}, found;
    char given[16], got[16];
    MPI_Comm_create_keyval(copy_attribute, delete_attribute, &key, &alive);
    MPI_Comm_set_attr(thread->comm, key, &alive);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_range_incl(world, 1, reversed, &group);
    MPI_Info_create(&info);
    snprintf(given, sizeof given, "%d", below(thread, 1 << 30));
    MPI_Info_set(info, "key", given);
    if (way == 0)
        MPI_Comm_dup_with_info(thread->comm, info, &made);
    else if (way == 1)
        MPI_Comm_idup(thread->comm, &made, requests);
    else if (way == 2)
        MPI_Comm_split(thread->comm, 0, -rank, &made);
    else if (way == 3)
        MPI_Comm_create(thread->comm, group, &made);
    else
        MPI_Comm_create_group(WORLD, group, thread->number, &made);
    complete(thread, requests, NULL);
    MPI_Comm_rank(made, &place);
    CHECK_EQ(place, way <= 1 ? rank : size - 1 - rank);
    CHECK_EQ(alive, way <= 1 ? 2 : 1);
    check_collectives(thread, made);
    MPI_Info_get_string(info, "key", &(int){sizeof got}, got, &found);
    CHECK(found && strcmp(given, got) == 0);
    MPI_Comm_delete_attr(thread->comm, key);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free(&made);
    CHECK_EQ(alive, 0);
    MPI_Info_free(&info);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
}

static void *follow_script(void *thread)
{
    static void (*const steps[])(Thread *) = {
        exchange,     exchange,        exchange,        exchange,     use_pool,
        flush_buffer, use_collectives, use_collectives, make_objects, depend_on_another_thread,
    };
    for (int step = 0; step < STEPS; step++)
        steps[below(thread, COUNT_OF(steps))](thread);
    MPI_Wait(&((Thread *)thread)->flush, MPI_STATUS_IGNORE);
    return NULL;
}

static void run_seed(uint64_t seed)
{
    Thread threads[THREADS];
    pthread_t handles[THREADS];
    for (int i = 0; i < THREADS; i++) {
        threads[i] = (Thread){.number = i, .random = next_random(&seed), .flush = MPI_REQUEST_NULL};
        MPI_Comm_dup(WORLD, &threads[i].comm);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&handles[i], NULL, follow_script, &threads[i]) == 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(handles[i], NULL);
        MPI_Comm_free(&threads[i].comm);
    }
    CHECK_EQ(pool_balance, 0);
}

int main(int count, char **arguments)
{
    CHECK(count == 1 || count == 3);
    int first = count == 3 ? atoi(arguments[1]) : 1, last = count == 3 ? atoi(arguments[2]) : effort(6, 1);
    check_start(&rank, &size);
    peer = size - 1 - rank;
    MPI_Comm_dup(WORLD, &pool);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int seed = first; seed <= last; seed++) {
        if (rank == 0) {
            printf("seed %d\n", seed);
            fflush(stdout);
        }
        run_seed((uint64_t)seed);
    }
    MPI_Comm_free(&pool);
    return check_finish();
}
