/* Order holds while pairs gain and lose lanes. Each phase has a busy partner, and a trickle to all others,
 * with no barrier between phases, so that messages are in flight whenever a lane changes hands.
 * emulated: no, since lanes play no part
 * ranks: 4 6
 * env: WEFT_SHM_LANES=1
 * env: WEFT_SHM_LANES=2 */
#include "messages.h"

enum { MAX_RANKS = 6, PHASES = 15, BURSTS = 24, BURST = 40 };

static int sent[MAX_RANKS], received[MAX_RANKS];

/* A message's tag is its number for its pair. */
static int bytes_of(int number)
{
    return number % 211 == 0 ? 50 * KIB : number % 17 == 0 ? SMALL : number % 70;
}

static uint64_t seed_of(int from, int to, int number)
{
    return (uint64_t)number * 64 + from * 8 + to;
}

/* A round-robin tournament. */
static int partner(int phase)
{
    int last = size - 1, round = phase % last;
    if (rank == last)
        return round;
    return rank == round ? last : (2 * round - rank + last) % last;
}

static void exchange(const int *messages)
{
    Buffer buffers[BURST + MAX_RANKS];
    MPI_Request requests[BURST + MAX_RANKS];
    int sends = 0;
    for (int peer = 0; peer < size; peer++)
        for (int i = 0; i < messages[peer]; i++, sends++) {
            int number = sent[peer]++;
            buffers[sends] = outgoing(bytes_of(number), DENSE, seed_of(rank, peer, number));
            MPI_Isend(DATA(buffers[sends]), peer, number, WORLD, &requests[sends]);
        }
    for (int peer = 0; peer < size; peer++)
        for (int i = 0; i < messages[peer]; i++) {
            int number = received[peer]++;
            CHECK(next_is(bytes_of(number), seed_of(peer, rank, number), peer, number, WORLD));
        }
    MPI_Waitall(sends, requests, MPI_STATUSES_IGNORE);
    while (sends > 0)
        release(&buffers[--sends]);
}

int main(void)
{
    check_start(&rank, &size);
    CHECK(size <= MAX_RANKS && size % 2 == 0);
    for (int phase = 0; phase < PHASES; phase++)
        for (int burst = 0; burst < BURSTS; burst++) {
            int messages[MAX_RANKS];
            for (int peer = 0; peer < size; peer++)
                messages[peer] = peer != rank && burst % 8 == 1;
            messages[partner(phase)] = burst % 2 ? BURST : 1;
            exchange(messages);
            /* Then one at a time, as in a ping-pong. */
            memset(messages, 0, sizeof messages);
            messages[partner(phase)] = 1;
            for (int i = 0; i < 4; i++)
                exchange(messages);
        }
    CHECK(nothing_waits(WORLD));
    return check_finish();
}
