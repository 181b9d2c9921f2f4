/* A probe describes the message that a receive would get; a matched probe also takes it out of reach.
 * ranks: 2 3 */
#include "messages.h"

enum { SIZES = COUNT_OF(TYPICAL_SIZES) };

/* Every other rank offers rank 0 one message of each size, tagged by its index. */
static void offer(void)
{
    Buffer buffers[SIZES];
    MPI_Request requests[SIZES];
    for (int tag = 0; tag < SIZES; tag++) {
        buffers[tag] = outgoing(TYPICAL_SIZES[tag], tag % LAYOUTS, rank * SIZES + tag);
        MPI_Isend(DATA(buffers[tag]), 0, tag, WORLD, &requests[tag]);
    }
    MPI_Waitall(SIZES, requests, MPI_STATUSES_IGNORE);
    for (int tag = 0; tag < SIZES; tag++)
        release(&buffers[tag]);
}

static void probes_take_nothing(void)
{
    MPI_Status status;
    int next_tag[size], found;
    for (int source = 1; source < size; source++) {
        next_tag[source] = 0;
        for (int tag = SIZES - 1; tag >= 0; tag--) {
            MPI_Probe(source, tag, WORLD, &status);
            CHECK(describes(&status, source, tag, TYPICAL_SIZES[tag]));
        }
        MPI_Iprobe(source, SIZES, WORLD, &found, &status);
        CHECK(!found && nothing_waits(MPI_COMM_SELF));
        MPI_Iprobe(source, 1, WORLD, &found, &status);
        int ints;
        MPI_Get_count(&status, MPI_INT, &ints);
        CHECK(found && ints == MPI_UNDEFINED);
    }
    for (int i = 0; i < (size - 1) * SIZES; i++) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        int source = status.MPI_SOURCE, tag = next_tag[source]++;
        CHECK(describes(&status, source, tag, TYPICAL_SIZES[tag]));
        CHECK(next_is(TYPICAL_SIZES[tag], source * SIZES + tag, source, tag, WORLD));
    }
}

static void polling_makes_progress(void)
{
    for (int tag = 0; tag < SIZES; tag++)
        for (int source = size - 1; source > 0; source--) {
            MPI_Status status;
            for (int found = 0; !found;)
                MPI_Iprobe(source, MPI_ANY_TAG, WORLD, &found, &status);
            CHECK(describes(&status, source, tag, TYPICAL_SIZES[tag]));
            CHECK(next_is(TYPICAL_SIZES[tag], source * SIZES + tag, source, tag, WORLD));
        }
}

/* Takes all of a source's messages, then receives them backwards. */
static void matched_probes_reserve(int source, bool blocking)
{
    MPI_Message messages[SIZES];
    MPI_Status status;
    int found;
    for (int tag = 0; tag < SIZES; tag++) {
        if (blocking)
            MPI_Mprobe(source, MPI_ANY_TAG, WORLD, &messages[tag], &status);
        for (found = blocking; !found;)
            MPI_Improbe(MPI_ANY_SOURCE, tag, WORLD, &found, &messages[tag], &status);
        CHECK(describes(&status, source, tag, TYPICAL_SIZES[tag]) && messages[tag] != MPI_MESSAGE_NULL);
    }
    MPI_Message none;
    MPI_Improbe(source, MPI_ANY_TAG, WORLD, &found, &none, &status);
    CHECK(!found && nothing_waits(WORLD));
    for (int tag = SIZES - 1; tag >= 0; tag--) {
        Buffer buffer = incoming(TYPICAL_SIZES[tag] + 9, blocking ? DENSE : STRIDED);
        scramble(&status, 1);
        if (blocking) {
            MPI_Mrecv(DATA(buffer), &messages[tag], &status);
        } else {
            MPI_Request request;
            MPI_Imrecv(DATA(buffer), &messages[tag], &request);
            MPI_Wait(&request, &status);
        }
        CHECK(messages[tag] == MPI_MESSAGE_NULL && describes(&status, source, tag, TYPICAL_SIZES[tag]));
        CHECK(holds(&buffer, source * SIZES + tag, TYPICAL_SIZES[tag]));
        release(&buffer);
    }
}

static void matched_message_outlives_its_communicator(int bytes)
{
    MPI_Comm comm;
    MPI_Message message;
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 1)
        send_pattern(bytes, 1, 0, 0, comm);
    if (rank == 0)
        MPI_Mprobe(1, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    if (rank != 0)
        return;
    Buffer buffer = incoming(bytes, DENSE);
    MPI_Mrecv(DATA(buffer), &message, MPI_STATUS_IGNORE);
    CHECK(arrived(&buffer, 1));
}

int main(void)
{
    check_start(&rank, &size);
    rank == 0 ? probes_take_nothing() : offer();
    MPI_Barrier(WORLD);
    rank == 0 ? polling_makes_progress() : offer();
    for (int turn = 2; turn < 2 * size; turn++) {
        MPI_Barrier(WORLD);
        if (rank == 0)
            matched_probes_reserve(turn / 2, turn % 2);
        if (rank == turn / 2)
            offer();
    }
    matched_message_outlives_its_communicator(TINY);
    matched_message_outlives_its_communicator(LARGE);
    return check_finish();
}
