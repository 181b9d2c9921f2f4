/* A message above 4 GiB, in little memory: each tile of a buffer has one page of its own, and shares the
 * rest.
 * emulated: no, for its size
 * ranks: 2
 * env: WEFT_SHM_CROSS_COPY=off
 * seconds: 180 */
#define _GNU_SOURCE
#include <sys/mman.h>

#include "messages.h"

enum { TILE = 2 * MIB, TILES = 2049, TAIL = 12345, SHARED_SEED = TILES + 1 };
static const size_t BYTES = (size_t)TILE * TILES + TAIL;

static size_t page;

static unsigned char *map_tiles(void)
{
    int shared = memfd_create("tile", 0), access = PROT_READ | PROT_WRITE;
    CHECK(shared >= 0 && ftruncate(shared, TILE) == 0);
    unsigned char *base =
        mmap(NULL, BYTES + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(base != MAP_FAILED);
    for (size_t tile = 0; tile < TILES; tile++) {
        unsigned char *own = base + tile * TILE;
        CHECK(mprotect(own, page, access) == 0);
        CHECK(mmap(own + page, TILE - page, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE, shared, 0) !=
              MAP_FAILED);
    }
    CHECK(mprotect(base + BYTES - TAIL, TAIL + 1, access) == 0 && close(shared) == 0);
    return base;
}

/* The sender writes each distinct part of the message, and the receiver checks it. */
static void handle_part(unsigned char *part, size_t bytes, uint64_t seed)
{
    static unsigned char expected[TILE];
    write_pattern(rank == 0 ? part : expected, bytes, seed);
    CHECK(rank == 0 || memcmp(part, expected, bytes) == 0);
}

static void handle_parts(unsigned char *base)
{
    for (size_t tile = 0; tile < TILES; tile++)
        handle_part(base + tile * TILE, page, tile);
    handle_part(base + BYTES - TAIL, TAIL, TILES);
    handle_part(base + page, TILE - page, SHARED_SEED);
}

int main(void)
{
    check_start(&rank, &size);
    page = sysconf(_SC_PAGESIZE);
    unsigned char *base = map_tiles();
    if (rank == 0) {
        handle_parts(base);
        base[BYTES] = SENDER_GAP;
        MPI_Send_c(base, BYTES, MPI_BYTE, 1, 0, WORLD);
        return check_finish();
    }

    MPI_Status status;
    MPI_Probe(0, 0, WORLD, &status);
    CHECK(describes(&status, 0, 0, BYTES));
    scramble(&status, 1);
    MPI_Recv_c(base, BYTES + 1, MPI_BYTE, 0, 0, WORLD, &status);
    CHECK(describes(&status, 0, 0, BYTES));
    int count;
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK_EQ(count, MPI_UNDEFINED);
    handle_parts(base);
    CHECK_EQ(base[BYTES], 0);
    return check_finish();
}
