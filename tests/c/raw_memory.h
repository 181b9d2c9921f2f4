/* Large messages between two ranks, in memory that the test itself provides. */
#ifndef RAW_MEMORY_H
#define RAW_MEMORY_H

#include <sys/mman.h>

#include "messages.h"

/* Large enough to be moved with no copy, and a whole number of pages of any size up to 64 KiB. */
enum { SPAN = 512 * KIB };

static inline unsigned char *map(void *place, size_t bytes, int flags, int file)
{
    void *memory = mmap(place, bytes, PROT_READ | PROT_WRITE, flags | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static inline bool has_pattern(const unsigned char *memory, size_t bytes, uint64_t seed)
{
    /* Not from malloc, whose choice of addresses some tests depend on. */
    unsigned char *expected = map(NULL, bytes, MAP_PRIVATE, -1);
    write_pattern(expected, bytes, seed);
    bool same = memcmp(memory, expected, bytes) == 0;
    CHECK(munmap(expected, bytes) == 0);
    return same;
}

/* One rank sends bytes that were never sent before from its memory, and the other receives them into its own. */
static inline void pass_on(unsigned char *memory, size_t bytes, int sender, const char *what)
{
    static uint64_t seed = 1000;
    seed++;
    if (rank == sender) {
        write_pattern(memory, bytes, seed);
        CHECK_OK(MPI_Send(memory, (int)bytes, MPI_BYTE, 1 - rank, 0, WORLD));
        return;
    }
    CHECK_OK(MPI_Recv(memory, (int)bytes, MPI_BYTE, sender, 0, WORLD, MPI_STATUS_IGNORE));
    if (!has_pattern(memory, bytes, seed))
        check_failed(__FILE__, __LINE__, "wrong bytes in transfer %d: %s", (int)seed - 1000, what);
}

/* Each way, and then once more, by when a library may have kept the memory registered. */
static inline void use_often(unsigned char *memory, size_t bytes, const char *what)
{
    for (int turn = 0; turn < 3; turn++)
        pass_on(memory, bytes, turn % 2, what);
}

#endif
