/* Seeded random messages among all ranks, received with random wildcards. Each receive must get the
 * oldest message from its source that it matches. Every rank can work out what the others send.
 * ranks: 2 3 5 8
 * env: WEFT_SHM_LANES=1 WEFT_SHM_CROSS_COPY=off */
#include "messages.h"
#include "modes.h"

enum { ROUNDS = 12, SENDS = 120, TAGS = 4, COMMS = 2, MAX_RANKS = 8, MAX_BYTES = 150 * KIB };

typedef struct {
    int from, to, tag, comm, bytes, mode;
    Layout layout;
    uint64_t seed;
    bool received;
} Message;

static MPI_Comm comms[COMMS];
static Message inbound[MAX_RANKS * SENDS]; /* each source's in the order of sending */
static int inbound_count;
static uint64_t choices;

static Message planned(int round, int from, int index)
{
    uint64_t seed = ((uint64_t)round * MAX_RANKS + from) * SENDS + index, state = seed;
    const int limits[] = {32, 32, 64, 64, 300, 2 * KIB, 20 * KIB, MAX_BYTES};
    Message message = {.from = from, .seed = seed};
    message.to = next_random(&state) % size;
    message.tag = next_random(&state) % TAGS;
    message.comm = next_random(&state) % COMMS;
    int limit = limits[next_random(&state) % COUNT_OF(limits)];
    message.bytes = next_random(&state) % limit;
    message.mode = next_random(&state) % 2 ? STANDARD : next_random(&state) % READY;
    message.layout = next_random(&state) % 2 ? DENSE : next_random(&state) % LAYOUTS;
    return message;
}

static int choose(int limit)
{
    return next_random(&choices) % limit;
}

static Message *oldest(int comm, int source, int tag)
{
    for (Message *message = inbound; message < inbound + inbound_count; message++)
        if (!message->received && message->comm == comm && message->from == source &&
            (tag == MPI_ANY_TAG || tag == message->tag))
            return message;
    return NULL;
}

typedef struct {
    int comm, source, tag;
    Buffer buffer;
    MPI_Request request;
    MPI_Status status;
} Receive;

/* A receive that some outstanding message will match. */
static Receive choose_receive(void)
{
    Message *aim = &inbound[choose(inbound_count)];
    while (aim->received)
        aim = &inbound[(aim - inbound + 1) % inbound_count];
    Receive receive = {.comm = aim->comm, .request = MPI_REQUEST_NULL};
    receive.source = choose(2) ? aim->from : MPI_ANY_SOURCE;
    receive.tag = choose(2) ? aim->tag : MPI_ANY_TAG;
    return receive;
}

static void check_receive(Receive *receive)
{
    int source = receive->status.MPI_SOURCE;
    CHECK(receive->source == MPI_ANY_SOURCE || receive->source == source);
    Message *message = oldest(receive->comm, source, receive->tag);
    CHECK(message && describes(&receive->status, source, message->tag, message->bytes));
    CHECK(holds(&receive->buffer, message->seed, message->bytes));
    message->received = true;
    release(&receive->buffer);
}

static void receive_one(void)
{
    Receive receive = choose_receive();
    MPI_Comm comm = comms[receive.comm];
    MPI_Message message;
    int bytes = MAX_BYTES, way = choose(3);
    if (way == 1)
        MPI_Probe(receive.source, receive.tag, comm, &receive.status);
    if (way == 2)
        MPI_Mprobe(receive.source, receive.tag, comm, &message, &receive.status);
    if (way != 0)
        MPI_Get_count(&receive.status, MPI_BYTE, &bytes);
    if (way == 1)
        receive.source = receive.status.MPI_SOURCE;
    receive.buffer = incoming(bytes, way == 0 ? DENSE : choose(LAYOUTS));
    if (way == 2)
        MPI_Mrecv(DATA(receive.buffer), &message, &receive.status);
    else
        MPI_Recv(DATA(receive.buffer), receive.source, receive.tag, comm, &receive.status);
    check_receive(&receive);
}

/* One of these may find its message taken by an earlier one, so those still unmatched later are cancelled. */
static void post_early(Receive *receives, int count)
{
    for (Receive *receive = receives; receive < receives + count; receive++) {
        *receive = choose_receive();
        receive->buffer = incoming(MAX_BYTES, DENSE);
        MPI_Irecv(DATA(receive->buffer), receive->source, receive->tag, comms[receive->comm],
                  &receive->request);
    }
}

/* Cancels from the last, so that none takes a message that a cancelled earlier one would have had. */
static int settle_early(Receive *receives, int count)
{
    for (int i = count - 1; i >= 0; i--) {
        MPI_Cancel(&receives[i].request);
        MPI_Wait(&receives[i].request, &receives[i].status);
    }
    int matched = 0;
    for (Receive *receive = receives; receive < receives + count; receive++) {
        if (was_cancelled(&receive->status)) {
            release(&receive->buffer);
        } else {
            check_receive(receive);
            matched++;
        }
    }
    return matched;
}

static void play_round(int round)
{
    inbound_count = 0;
    for (int from = 0; from < size; from++)
        for (int i = 0; i < SENDS; i++)
            if (planned(round, from, i).to == rank)
                inbound[inbound_count++] = planned(round, from, i);

    Receive early[SENDS / 4];
    int early_count = round % 2 ? COUNT_OF(early) : 0;
    post_early(early, early_count);
    MPI_Barrier(WORLD);

    Buffer buffers[SENDS];
    MPI_Request requests[SENDS];
    for (int i = 0; i < SENDS; i++) {
        Message message = planned(round, rank, i);
        buffers[i] = outgoing(message.bytes, message.layout, message.seed);
        MODES[message.mode].nonblocking(DATA(buffers[i]), message.to, message.tag, comms[message.comm],
                                        &requests[i]);
    }
    if (round % 4 == 1)
        MPI_Barrier(WORLD);
    for (int received = settle_early(early, early_count); received < inbound_count; received++)
        receive_one();
    MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < SENDS; i++)
        release(&buffers[i]);
    MPI_Barrier(WORLD);
}

int main(void)
{
    check_start(&rank, &size);
    CHECK(size <= MAX_RANKS);
    choices = rank;
    attach_automatic_buffer();
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int round = 0; round < ROUNDS; round++)
        play_round(round);
    for (int i = 0; i < COMMS; i++) {
        CHECK(nothing_waits(comms[i]));
        MPI_Comm_free(&comms[i]);
    }
    return check_finish();
}
