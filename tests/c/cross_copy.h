#ifndef CROSS_COPY_H
#define CROSS_COPY_H

#include <sys/syscall.h>
#include <sys/uio.h>

#include "messages.h"

/* Asks the kernel, not the library, whether each of two ranks may read the other's memory. */
static inline bool cross_copy_works(void)
{
    char byte = 0;
    struct iovec own = {&byte, 1};
    struct {
        pid_t pid;
        struct iovec place;
    } other = {getpid(), own};
    MPI_Sendrecv_replace(&other, sizeof other, MPI_BYTE, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    int works = syscall(SYS_process_vm_readv, other.pid, &own, 1, &other.place, 1, 0) == 1;
    MPI_Allreduce(MPI_IN_PLACE, &works, 1, MPI_INT, MPI_LAND, WORLD);
    return works;
}

#endif
