#ifndef CROSS_COPY_H
#define CROSS_COPY_H

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "messages.h"

#define REFUSE(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

/* From now on this thread is refused cross-process copy and membarrier. */
static inline void refuse_like_a_container(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        REFUSE(SYS_process_vm_readv),
        REFUSE(SYS_process_vm_writev),
        REFUSE(SYS_membarrier),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT_OF(rules), rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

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
