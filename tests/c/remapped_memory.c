/* Between large messages, a buffer's address comes to name other pages. No message uses the old ones.
 * ranks: 2 */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>

#include "raw_memory.h"

static unsigned char *buffer, *elsewhere;

static void *unmap(void *unused)
{
    CHECK(munmap(buffer, SPAN) == 0);
    return unused;
}

static void unmap_and_map(void)
{
    unmap(NULL);
    map(buffer, SPAN, MAP_PRIVATE | MAP_FIXED_NOREPLACE, -1);
}

static void map_over(void)
{
    map(buffer, SPAN, MAP_PRIVATE | MAP_FIXED, -1);
}

static void map_over_one_page(void)
{
    map(buffer + SPAN / 2, getpagesize(), MAP_PRIVATE | MAP_FIXED, -1);
}

static void map_shared_over(void)
{
    map(buffer, SPAN, MAP_SHARED | MAP_FIXED, -1);
}

static void move(void *from, void *to)
{
    CHECK(mremap(from, SPAN, SPAN, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
}

static void move_away(void)
{
    move(buffer, elsewhere);
    map(buffer, SPAN, MAP_PRIVATE | MAP_FIXED_NOREPLACE, -1);
}

static void move_onto(void)
{
    move(map(NULL, SPAN, MAP_PRIVATE | MAP_POPULATE, -1), buffer);
}

static void shrink_and_grow(void)
{
    CHECK(mremap(buffer, SPAN, SPAN / 2, 0) == buffer && mremap(buffer, SPAN / 2, SPAN, 0) == buffer);
}

static void discard(void)
{
    CHECK(madvise(buffer, SPAN, MADV_DONTNEED) == 0);
}

#define WAY(change) {#change, change}
static struct Way {
    const char *name;
    void (*change)(void);
} ways[] = {WAY(unmap_and_map), WAY(map_over),  WAY(map_over_one_page), WAY(map_shared_over),
            WAY(move_away),     WAY(move_onto), WAY(shrink_and_grow),   WAY(discard)};

static void *change_in_thread(void *way)
{
    ((struct Way *)way)->change();
    return NULL;
}

static void change_mappings(struct Way *way)
{
    pthread_t thread;
    map_over();
    use_often(buffer, SPAN, "before any change");
    way->change();
    use_often(buffer, SPAN, way->name);
    CHECK(pthread_create(&thread, NULL, change_in_thread, way) == 0 && pthread_join(thread, NULL) == 0);
    pass_on(buffer, SPAN, 1, way->name);
}

/* The address is taken again, and used, while the other thread may still be inside munmap. */
static void race_with_unmapping(int sender)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, unmap, NULL) == 0);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    while (mmap(buffer, SPAN, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED) {
        CHECK_EQ(errno, EEXIST);
        sched_yield();
    }
    pass_on(buffer, SPAN, sender, "racing with munmap");
    CHECK(pthread_join(thread, NULL) == 0);
    pass_on(buffer, SPAN, sender, "after the race with munmap");
}

static void free_and_allocate(const char *what)
{
    uintptr_t last = 0;
    int repeats = 0;
    for (int round = 0; round < 4; round++) {
        unsigned char *memory = allocate(SPAN);
        repeats += (uintptr_t)memory == last;
        last = (uintptr_t)memory;
        use_often(memory, SPAN, what);
        if (round == 2) {
            CHECK((memory = realloc(memory, 100)) && (memory = realloc(memory, 2 * SPAN)));
            pass_on(memory, 2 * SPAN, 0, "realloc");
        }
        free(memory);
        malloc_trim(0);
    }
    CHECK(repeats > 0);
}

int main(void)
{
    check_start(&rank, &size);
    buffer = map(NULL, SPAN, MAP_PRIVATE, -1);
    elsewhere = map(NULL, SPAN, MAP_PRIVATE, -1);
    for (int nth = 0; nth < COUNT_OF(ways); nth++)
        change_mappings(&ways[nth]);
    for (int round = 0; round < 12; round++)
        race_with_unmapping(round % 2);

    mallopt(M_MMAP_THRESHOLD, SPAN / 4);
    free_and_allocate("malloc, by mmap");
    mallopt(M_MMAP_MAX, 0);
    free_and_allocate("malloc, from the heap");
    return check_finish();
}
