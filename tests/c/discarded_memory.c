/* System calls can fill a buffer that was sent and then discarded, and what they put there is what is sent next.
 * ranks: 2 */
#define _GNU_SOURCE
#include "alloc_mem.h"
#include "raw_memory.h"

static void discard_and_fill(unsigned char *buffer, bool is_private)
{
    unsigned char *other = allocate(SPAN);
    int file = memfd_create("contents", 0);
    for (int round = 0; round < 4; round++) {
        write_pattern(other, SPAN, 2 * round + rank);
        CHECK_EQ(pwrite(file, other, SPAN, 0), SPAN);
        use_often(buffer, SPAN, "before discarding");

        size_t kept = round % 2 ? SPAN / 4 : 0;
        CHECK(madvise(buffer + kept, SPAN - 2 * kept, round < 3 || !is_private ? MADV_DONTNEED : MADV_FREE) == 0);
        CHECK(lseek(file, 0, SEEK_SET) == 0);
        CHECK_EQ(read(file, buffer, SPAN), SPAN);
        CHECK_OK(MPI_Sendrecv(buffer, SPAN, MPI_BYTE, 1 - rank, 1, other, SPAN, MPI_BYTE, 1 - rank, 1, WORLD,
                              MPI_STATUS_IGNORE));
        CHECK(has_pattern(other, SPAN, 2 * round + 1 - rank));
    }
    close(file);
    free(other);
}

int main(void)
{
    check_start(&rank, &size);
    discard_and_fill(map(NULL, SPAN, MAP_PRIVATE, -1), true);
    unsigned char *block = alloc_mem(2 * SPAN);
    discard_and_fill(block + -(uintptr_t)block % SPAN, false);
    CHECK_OK(MPI_Free_mem(block));
    return check_finish();
}
