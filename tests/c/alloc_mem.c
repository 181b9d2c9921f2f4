/* Memory from MPI_Alloc_mem behaves as ordinary memory, also under limits that keep it from being shared.
 * ranks: 1 2
 * env: LIMIT=file-size
 * env: LIMIT=address-space */
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "alloc_mem.h"

static void limit(const char *name, int resource, rlim_t bytes)
{
    if (getenv("LIMIT") && strcmp(getenv("LIMIT"), name) == 0)
        CHECK(setrlimit(resource, &(struct rlimit){bytes, bytes}) == 0);
}

static bool is_all(const unsigned char *block, size_t bytes, int value)
{
    return bytes == 0 || (block[0] == value && memcmp(block, block + 1, bytes - 1) == 0);
}

static void *blocks_stay_apart(void *argument)
{
    enum { BLOCKS = 50 };
    uint64_t state = (uintptr_t)argument;
    unsigned char *blocks[BLOCKS] = {0};
    size_t sizes[BLOCKS] = {0};
    for (int step = 0; step < 30 * BLOCKS; step++) {
        int at = step % BLOCKS, mark = (int)(uintptr_t)argument * BLOCKS + at;
        CHECK(is_all(blocks[at], sizes[at], mark));
        CHECK_OK(MPI_Free_mem(blocks[at]));
        sizes[at] = next_random(&state) % (5 * MIB) >> next_random(&state) % 24;
        blocks[at] = alloc_mem(sizes[at]);
        CHECK_EQ((uintptr_t)blocks[at] % 64, 0);
        memset(blocks[at], mark, sizes[at]);
    }
    for (int at = 0; at < BLOCKS; at++)
        CHECK_OK(MPI_Free_mem(blocks[at]));
    return NULL;
}

static void honours_alignment(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    for (long alignment = 1; alignment <= 256 * MIB; alignment *= 4) {
        char text[32], *blocks[2];
        snprintf(text, sizeof text, "%ld", alignment);
        MPI_Info_set(info, "mpi_minimum_memory_alignment", text);
        for (int i = 0; i < 2; i++) {
            CHECK_OK(MPI_Alloc_mem(i * SMALL, info, &blocks[i]));
            CHECK_EQ((uintptr_t)blocks[i] % alignment, 0);
        }
        CHECK(blocks[0] != blocks[1]);
        for (int i = 0; i < 2; i++)
            CHECK_OK(MPI_Free_mem(blocks[i]));
    }
    void *block;
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "4611686018427387904");
    CHECK_CLASS(MPI_Alloc_mem(1, info, &block), MPI_ERR_NO_MEM);
    MPI_Info_free(&info);
}

static void refuses_what_malloc_refuses(void)
{
    for (MPI_Aint bytes = INTPTR_MAX; bytes > (MPI_Aint)1 << 42; bytes /= 4) {
        void *volatile plain = malloc(bytes), *block;
        if (!plain)
            CHECK_CLASS(MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block), MPI_ERR_NO_MEM);
        free(plain);
    }
}

static void carries_messages(void)
{
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int bytes = 5 * MIB + 1; bytes > 0; bytes /= 7) {
        Buffer out = in_heap(outgoing(bytes, DENSE, bytes + rank), 0), in = in_heap(incoming(bytes, DENSE), 0);
        MPI_Sendrecv(DATA(out), next, 0, DATA(in), previous, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(holds(&in, bytes + previous, bytes));
        CHECK_OK(MPI_Free_mem(out.memory));
        CHECK_OK(MPI_Free_mem(in.memory));
    }
}

static void a_child_does_no_harm(void)
{
    unsigned char *block = alloc_mem(UNKEPT);
    memset(block, 1, MIB);
    CHECK_EQ(system("exit 3"), 3 << 8);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        CHECK(is_all(block, MIB, 1));
        memset(block, 2, MIB / 2);
        CHECK_OK(MPI_Free_mem(block)); /* as a destructor would at exit */
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(is_all(block, MIB, 1));
    CHECK_OK(MPI_Free_mem(block));
}

int main(void)
{
    check_start(&rank, &size);
    return_errors();
    limit("file-size", RLIMIT_FSIZE, MIB);
    limit("address-space", RLIMIT_AS, (rlim_t)2048 * MIB);
    honours_alignment();
    refuses_what_malloc_refuses();
    carries_messages();
    a_child_does_no_harm();

    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, blocks_stay_apart, (void *)1) == 0);
    blocks_stay_apart(0);
    pthread_join(thread, NULL);

    unsigned char *kept = alloc_mem(LARGE);
    memset(kept, 3, LARGE / 2);
    check_finish();
    memset(kept + LARGE / 2, 3, LARGE - LARGE / 2);
    CHECK(is_all(kept, LARGE, 3));
    return 0;
}
