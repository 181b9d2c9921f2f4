#ifndef ALLOC_MEM_H
#define ALLOC_MEM_H

#include "messages.h"

/* A block of this size goes back to the system as soon as it is freed. */
enum { UNKEPT = 65 * MIB };

static inline void *alloc_mem(size_t bytes)
{
    void *block;
    CHECK_OK(MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block));
    return block;
}

static inline Buffer moved_to(Buffer buffer, unsigned char *memory)
{
    memcpy(memory, buffer.memory, buffer.span);
    free(buffer.memory);
    buffer.memory = memory;
    buffer.data = memory + GUARD_BYTES;
    return buffer;
}

/* Moves a buffer into a block that has `spare` bytes more. */
static inline Buffer in_heap(Buffer buffer, size_t spare)
{
    return moved_to(buffer, alloc_mem(buffer.span + spare));
}

#endif
