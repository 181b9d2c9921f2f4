/* A peer reads memory from MPI_Alloc_mem with no help from its owner or from cross-process copy.
 * ranks: 2
 * only: shm */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <sys/stat.h>

#include "alloc_mem.h"
#include "cross_copy.h"

static void receive(int bytes, Layout layout, int seed)
{
    Buffer in = incoming(bytes, layout);
    MPI_Recv(DATA(in), 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(arrived(&in, seed));
}

/* Gives the sender the address that it sent from, and has freed. */
static void *arrives_unaided(int sender, int bytes, size_t spare, Layout layout)
{
    static int seed;
    seed++;
    MPI_Barrier(WORLD);
    if (rank != sender) {
        await_signal("sent");
        receive(bytes, layout, seed);
        give_signal("received");
        return NULL;
    }
    Buffer out = in_heap(outgoing(bytes, DENSE, seed), spare);
    MPI_Request request;
    MPI_Isend(DATA(out), 1 - rank, 0, WORLD, &request);
    give_signal("sent");
    await_signal("received");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_OK(MPI_Free_mem(out.memory));
    return out.memory;
}

static void an_address_may_become_private(void)
{
    void *address = arrives_unaided(0, LARGE, UNKEPT, DENSE);
    if (rank == 1) {
        await_signal("sent");
        receive(LARGE, DENSE, 0);
        return;
    }
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    CHECK(mmap(address, 2 * LARGE, PROT_READ | PROT_WRITE, flags, -1, 0) == address);
    Buffer out = moved_to(outgoing(LARGE, DENSE, 0), address);
    MPI_Request request;
    MPI_Isend(DATA(out), 1, 0, WORLD, &request);
    give_signal("sent");
    usleep(50000); /* a chance for the receiver to fetch the wrong bytes */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static long long mib_in_memory_file(void)
{
    for (int fd = 0; fd < 1024; fd++) {
        char path[32], name[64] = "";
        struct stat status;
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, name, sizeof name - 1) > 0 && strstr(name, "weft-shm") && fstat(fd, &status) == 0)
            return status.st_blocks * 512 / MIB;
    }
    check_failed(__FILE__, __LINE__, "the host's memory file is not open");
}

static void freed_pages_go_back(void)
{
    enum { BLOCKS = 40 };
    void *blocks[BLOCKS];
    long long before = mib_in_memory_file();
    for (int i = 0; i < BLOCKS; i++)
        memset(blocks[i] = alloc_mem(4 * MIB), 1, 4 * MIB);
    CHECK(mib_in_memory_file() >= before + 4 * BLOCKS);
    for (int i = 0; i < BLOCKS; i++)
        CHECK_OK(MPI_Free_mem(blocks[i]));
    CHECK(mib_in_memory_file() <= before + 64 + 1);
}

int main(void)
{
    refuse_like_a_container();
    check_start(&rank, &size);
    CHECK(!cross_copy_works());
    if (rank == 0)
        freed_pages_go_back();
    for (int sender = 0; sender < 2; sender++) {
        for (Layout layout = DENSE; layout < LAYOUTS; layout++) {
            arrives_unaided(sender, 64 * KIB + 1, 0, layout);
            arrives_unaided(sender, 5 * MIB + 3, 0, layout);
            /* Each is a new chunk, as a rule at the address of the last. */
            arrives_unaided(sender, LARGE, UNKEPT, layout);
        }
    }
    an_address_may_become_private();
    return check_finish();
}
