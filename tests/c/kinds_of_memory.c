/* Large messages may be in any kind of memory.
 * ranks: 2 */
#define _GNU_SOURCE
#include <sys/shm.h>

#include "raw_memory.h"

enum { HUGE_PAGE = 2 * MIB };

static unsigned char initialised[SPAN] = {1}, zeroed[SPAN];
static const unsigned char constant[SPAN] = {1, 2, [SPAN / 2] = 3, [SPAN - 1] = 4};

/* For memory that must not or need not be written first, and is the same on both ranks. */
static void send_as_it_is(const unsigned char *memory)
{
    for (int round = 0; round < 2; round++) {
        Buffer in = incoming(SPAN, DENSE);
        CHECK_OK(MPI_Sendrecv(memory, SPAN, MPI_BYTE, 1 - rank, 1, DATA(in), 1 - rank, 1, WORLD, MPI_STATUS_IGNORE));
        CHECK(memcmp(in.data, memory, SPAN) == 0);
        release(&in);
    }
}

static void use_file(int file, const char *what)
{
    CHECK(file >= 0 && ftruncate(file, SPAN) == 0);
    unsigned char *shared = map(NULL, SPAN, MAP_SHARED, file), *private = map(NULL, SPAN, MAP_PRIVATE, file);
    use_often(shared, SPAN, what);
    CHECK(mprotect(private, SPAN, PROT_READ) == 0);
    send_as_it_is(private);
    CHECK(mprotect(private, SPAN, PROT_READ | PROT_WRITE) == 0);
    use_often(private, SPAN, what);
    /* This replaces the pages, though no mapping changes. */
    CHECK(ftruncate(file, 0) == 0 && ftruncate(file, SPAN) == 0);
    pass_on(shared, SPAN, 0, "a truncated file, shared");
    pass_on(private, SPAN, 0, "a truncated file, private");
    CHECK(munmap(shared, SPAN) == 0 && munmap(private, SPAN) == 0 && close(file) == 0);
}

static void use_shared_memory(void)
{
    unsigned char *memory = map(NULL, SPAN, MAP_SHARED, -1);
    use_often(memory, SPAN, "anonymous shared memory");
    CHECK(madvise(memory, SPAN, MADV_REMOVE) == 0);
    pass_on(memory, SPAN, 0, "anonymous shared memory, emptied");
    CHECK(munmap(memory, SPAN) == 0);
    for (int round = 0; round < 2; round++) {
        int segment = shmget(IPC_PRIVATE, SPAN, 0600);
        memory = shmat(segment, NULL, 0);
        CHECK(shmctl(segment, IPC_RMID, NULL) == 0 && memory != MAP_FAILED);
        use_often(memory, SPAN, "a System V segment");
        CHECK(shmdt(memory) == 0);
    }
}

/* The buffer lies across the border of two pages. */
static void use_huge_pages(unsigned char *pages, int flags, const char *what)
{
    for (int round = 0; round < 2; round++) {
        map(pages, 2 * HUGE_PAGE, MAP_PRIVATE | MAP_FIXED | flags, -1);
        madvise(pages, 2 * HUGE_PAGE, MADV_HUGEPAGE); /* a wish, which not every kernel knows */
        use_often(pages + HUGE_PAGE - SPAN / 2 - 3, SPAN, what);
    }
}

int main(void)
{
    unsigned char on_stack[SPAN], *memory;
    check_start(&rank, &size);
    send_as_it_is(constant);
    send_as_it_is(initialised);
    send_as_it_is(zeroed);
    use_often(initialised, SPAN, "an initialised array");
    use_often(zeroed, SPAN, "a zeroed array");
    use_often(on_stack, SPAN, "the stack");

    memory = map(NULL, SPAN, MAP_PRIVATE, -1);
    send_as_it_is(memory);
    use_often(memory, SPAN, "memory that was first sent untouched");
    CHECK(mprotect(memory, SPAN, PROT_READ) == 0);
    send_as_it_is(memory);

    use_file(open(rank ? "one" : "zero", O_RDWR | O_CREAT, 0600), "a file");
    use_file(memfd_create("buffer", 0), "a memory file");
    use_shared_memory();
    for (int round = 0; round < 2; round++) {
        CHECK_OK(MPI_Alloc_mem(SPAN, MPI_INFO_NULL, &memory));
        use_often(memory, SPAN, "MPI_Alloc_mem");
        CHECK_OK(MPI_Free_mem(memory));
    }

    memory = map(NULL, 3 * HUGE_PAGE, MAP_PRIVATE, -1);
    use_huge_pages(memory + -(uintptr_t)memory % HUGE_PAGE, 0, "transparent huge pages");
    /* Few machines set any aside, but ci/rdma-rig does. */
    memory = mmap(NULL, 2 * HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
    int available = memory != MAP_FAILED;
    MPI_Allreduce(MPI_IN_PLACE, &available, 1, MPI_INT, MPI_LAND, WORLD);
    CHECK(available || !getenv("RDMA_RIG"));
    if (available)
        use_huge_pages(memory, MAP_HUGETLB, "reserved huge pages");
    return check_finish();
}
