/* Large messages and threads work where a container refuses cross-process copy and membarrier.
 * FILTER says when the refusal begins: before MPI_Init (the default), after it, or after copies have worked.
 * ONLY_RANK keeps it to one rank.
 * emulated: no, since cross-process copy plays no part
 * ranks: 2
 * env: FILTER=after-init
 * env: FILTER=after-traffic
 * env: FILTER=after-init ONLY_RANK=0
 * env: FILTER=after-traffic ONLY_RANK=1 */
#include <pthread.h>

#include "cross_copy.h"

static void filter_at(const char *moment)
{
    const char *chosen = getenv("FILTER"), *only_rank = getenv("ONLY_RANK");
    if (strcmp(chosen ? chosen : "before-init", moment) != 0 || (only_rank && atoi(only_rank) != rank))
        return;
    refuse_like_a_container();
}

/* One way with both ranks waiting, the other way, and then both at once. */
static void *exchange_large_messages(void *argument)
{
    int tag = (int)(intptr_t)argument, peer = 1 - rank;
    for (int bytes = 3 * MIB + 1; bytes > 8 * KIB; bytes /= 3) {
        Buffer out = outgoing(bytes, DENSE, bytes + rank + tag), in = incoming(bytes, DENSE);
        for (int sender = 0; sender < 2; sender++) {
            if (rank == sender)
                MPI_Send(DATA(out), peer, tag, WORLD);
            else
                MPI_Recv(DATA(in), peer, tag, WORLD, MPI_STATUS_IGNORE);
        }
        CHECK(holds(&in, bytes + peer + tag, bytes));
        blank(&in);
        MPI_Sendrecv(DATA(out), peer, tag, DATA(in), peer, tag, WORLD, MPI_STATUS_IGNORE);
        CHECK(arrived(&in, bytes + peer + tag));
        release(&out);
    }
    return NULL;
}

int main(void)
{
    filter_at("before-init");
    check_start(&rank, &size);
    filter_at("after-init");
    exchange_large_messages(0);
    filter_at("after-traffic");
    CHECK(!cross_copy_works());
    exchange_large_messages(0);

    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, exchange_large_messages, (void *)10) == 0);
    exchange_large_messages(0);
    pthread_join(thread, NULL);
    return check_finish();
}
