/* Messages whose every byte can be checked, and signals between ranks that bypass MPI. */
#ifndef MESSAGES_H
#define MESSAGES_H

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

static int rank, size;

enum { KIB = 1024, MIB = 1024 * KIB };

/* A size for each way in which a message travels. */
enum { TINY = 7, SMALL = 3000, LARGE = MIB + 5 };
static const int TYPICAL_SIZES[] = {0, TINY, SMALL, 40 * KIB + 1, LARGE};

/* The bytes of a pattern are odd, so none can be mistaken for these. */
enum { BLANK = 0xee, SENDER_GAP = 0xdc };
enum { GUARD_BYTES = 67 };

/* STRIDED has blocks of a double; those of RAGGED never line up with a power of two. */
typedef enum { DENSE, STRIDED, RAGGED, LAYOUTS } Layout;

typedef struct {
    unsigned char *memory; /* guard, data with its gaps, guard */
    size_t span, bytes, block, stride;
    void *data;
    int count;
    MPI_Datatype type;
} Buffer;

/* The three arguments by which MPI knows a buffer. */
#define DATA(buffer) (buffer).data, (buffer).count, (buffer).type

static inline uint64_t next_random(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    return value ^ value >> 32;
}

static inline void *allocate(size_t bytes)
{
    void *memory = malloc(bytes ? bytes : 1);
    CHECK(memory);
    return memory;
}

static inline void write_pattern(unsigned char *to, size_t bytes, uint64_t seed)
{
    uint64_t state = next_random(&seed);
    for (size_t at = 0; at < bytes; at += 8) {
        uint64_t word = next_random(&state) | 0x0101010101010101;
        if (bytes - at >= 8)
            memcpy(to + at, &word, 8);
        else
            memcpy(to + at, &word, bytes - at);
    }
}

/* Draws in `image` what the buffer looks like with the first `bytes` of a pattern in it. */
static inline void draw(unsigned char *image, const Buffer *buffer, uint64_t seed, size_t bytes,
                        int background)
{
    unsigned char *pattern = allocate(bytes), *to = image + GUARD_BYTES;
    write_pattern(pattern, bytes, seed);
    memset(image, background, buffer->span);
    for (size_t at = 0; at < bytes; at += buffer->block, to += buffer->stride)
        memcpy(to, pattern + at, bytes - at < buffer->block ? bytes - at : buffer->block);
    free(pattern);
}

static inline void blank(Buffer *buffer)
{
    memset(buffer->memory, BLANK, buffer->span);
}

static inline void fill(Buffer *buffer, uint64_t seed)
{
    draw(buffer->memory, buffer, seed, buffer->bytes, SENDER_GAP);
}

static inline Buffer incoming(size_t bytes, Layout layout)
{
    Buffer buffer = {.span = bytes, .bytes = bytes, .block = bytes, .count = (int)bytes, .type = MPI_BYTE};
    if (layout != DENSE) {
        buffer.block = layout == STRIDED ? 8 : 1001;
        buffer.stride = layout == STRIDED ? 16 : 1013;
        size_t blocks = bytes / buffer.block;
        int lengths[] = {1, (int)(bytes % buffer.block)};
        MPI_Aint places[] = {0, (MPI_Aint)(blocks * buffer.stride)};
        MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_BYTE};
        MPI_Type_vector((int)blocks, (int)buffer.block, (int)buffer.stride, MPI_BYTE, &parts[0]);
        MPI_Type_create_struct(2, lengths, places, parts, &buffer.type);
        MPI_Type_commit(&buffer.type);
        MPI_Type_free(&parts[0]);
        buffer.count = 1;
        buffer.span = (blocks + 1) * buffer.stride;
    }
    buffer.span += 2 * GUARD_BYTES;
    buffer.memory = allocate(buffer.span);
    buffer.data = buffer.memory + GUARD_BYTES;
    blank(&buffer);
    return buffer;
}

static inline Buffer outgoing(size_t bytes, Layout layout, uint64_t seed)
{
    Buffer buffer = incoming(bytes, layout);
    fill(&buffer, seed);
    return buffer;
}

/* Blanks the memory first, so that a send which still reads it delivers wrong bytes. */
static inline void release(Buffer *buffer)
{
    blank(buffer);
    __asm__ volatile("" : : "r"(buffer->memory) : "memory"); /* or the compiler drops those stores */
    free(buffer->memory);
    if (buffer->type != MPI_BYTE && buffer->type != MPI_DATATYPE_NULL)
        MPI_Type_free(&buffer->type);
}

static inline bool looks_like(const Buffer *buffer, uint64_t seed, size_t bytes, int background)
{
    unsigned char *image = allocate(buffer->span);
    draw(image, buffer, seed, bytes, background);
    bool same = memcmp(image, buffer->memory, buffer->span) == 0;
    if (!same) {
        size_t at = 0;
        while (image[at] == buffer->memory[at])
            at++;
        fprintf(stderr, "%zu bytes in room for %zu, in blocks of %zu: offset %td holds %#x, not %#x\n", bytes,
                buffer->bytes, buffer->block, (ptrdiff_t)at - GUARD_BYTES, buffer->memory[at], image[at]);
    }
    free(image);
    return same;
}

/* Whether the first `bytes` of the pattern arrived, and nothing else was written, in gaps or beyond. */
static inline bool holds(const Buffer *buffer, uint64_t seed, size_t bytes)
{
    return looks_like(buffer, seed, bytes, BLANK);
}

static inline bool is_blank(const Buffer *buffer)
{
    return holds(buffer, 0, 0);
}

static inline bool was_cancelled(const MPI_Status *status)
{
    int cancelled;
    MPI_Test_cancelled(status, &cancelled);
    return cancelled;
}

static inline bool describes(const MPI_Status *status, int source, int tag, size_t bytes)
{
    MPI_Count count;
    MPI_Get_count_c(status, MPI_BYTE, &count);
    if (status->MPI_SOURCE == source && status->MPI_TAG == tag && count == (MPI_Count)bytes &&
        !was_cancelled(status))
        return true;
    fprintf(stderr, "status has source %d, tag %d, %lld bytes, cancelled %d; expected %d, %d, %zu, 0\n",
            status->MPI_SOURCE, status->MPI_TAG, (long long)count, was_cancelled(status), source, tag, bytes);
    return false;
}

static inline bool is_empty(const MPI_Status *status)
{
    return describes(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
}

/* Makes statuses that no check accepts, to show that a call wrote them. */
static inline void scramble(MPI_Status *statuses, int count)
{
    memset(statuses, 0x55, count * sizeof *statuses);
}

static inline void return_errors(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static inline void send_pattern(size_t bytes, uint64_t seed, int to, int tag, MPI_Comm comm)
{
    Buffer buffer = outgoing(bytes, DENSE, seed);
    CHECK_OK(MPI_Send(DATA(buffer), to, tag, comm));
    release(&buffer);
}

/* Whether a buffer holds the whole pattern; frees it. */
static inline bool arrived(Buffer *buffer, uint64_t seed)
{
    bool right = holds(buffer, seed, buffer->bytes);
    release(buffer);
    return right;
}

/* Whether the next message from a rank, of whatever tag, is this one. */
static inline bool next_is(size_t bytes, uint64_t seed, int from, int tag, MPI_Comm comm)
{
    Buffer buffer = incoming(bytes, DENSE);
    MPI_Status status;
    CHECK_OK(MPI_Recv(DATA(buffer), from, MPI_ANY_TAG, comm, &status));
    return describes(&status, from, tag, bytes) && arrived(&buffer, seed);
}

static inline bool nothing_waits(MPI_Comm comm)
{
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, MPI_STATUS_IGNORE);
    return !found;
}

/* Whether a request is still incomplete after the library has had many chances to complete it. */
static inline bool stays_pending(MPI_Request request)
{
    int done = 0;
    for (int tries = 0; tries < 20 && !done; tries++)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    return !done;
}

/* A signal is a file in the job's own working directory. */
static inline void give_signal(const char *name)
{
    int file = open(name, O_CREAT | O_EXCL | O_WRONLY, 0600);
    CHECK(file >= 0 && close(file) == 0);
}

static inline void await_signal(const char *name)
{
    while (unlink(name) != 0)
        usleep(200);
}

#endif
