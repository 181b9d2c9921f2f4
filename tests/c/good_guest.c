/* Weft leaves signal handlers, variables and floating-point traps as it found them, starts threads only for
 * RDMA, loads libfabric only if the job needs it, and gives up the processor while it waits.
 * ranks: 3 */
#define _GNU_SOURCE
#include "check.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fenv.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int count_variables(void)
{
    int count = 0;
    while (environ[count])
        count++;
    return count;
}

static int count_threads(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));)
        count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static long times_asleep(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

int main(void)
{
    struct sigaction before[32], after;
    int rank, size, variables = count_variables();
    for (int signal = 1; signal < 32; signal++)
        sigaction(signal, NULL, &before[signal]);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    int traps = fegetexcept();
    check_start(&rank, &size);
    MPI_Barrier(MPI_COMM_WORLD);

    for (int signal = 1; signal < 32; signal++) {
        sigaction(signal, NULL, &after);
        CHECK(after.sa_handler == before[signal].sa_handler);
    }
    CHECK_EQ(count_variables(), variables);
    CHECK_EQ(fegetexcept(), traps);
    char transport[64], device[64];
    MPIX_Weft_get_route(MPI_COMM_WORLD, rank == 1 ? 0 : 1, transport, device);
    /* One answers peers that ask whether a port is alive, and one watches registered memory. */
    CHECK(count_threads() <= (strstr(transport, "verbs") ? 3 : 1));
    CHECK_EQ(dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD) != NULL, strncmp(transport, "ofi:", 4) == 0);

    long slept = times_asleep();
    if (rank == 0)
        usleep(500000);
    MPI_Bcast(&size, 1, MPI_INT, 0, MPI_COMM_WORLD);
    CHECK(times_asleep() > slept);
    return check_finish();
}
