/* For programs that spawn copies of themselves. */
#ifndef JOBS_H
#define JOBS_H

#include "descriptors.h"
#include "messages.h"

/* The children get `role` as their argument. */
static inline MPI_Comm spawn_self(char *program, char *role, int count, MPI_Comm parents)
{
    MPI_Comm children;
    char *arguments[] = {role, NULL};
    CHECK_OK(MPI_Comm_spawn(program, arguments, count, MPI_INFO_NULL, 0, parents, &children, MPI_ERRCODES_IGNORE));
    return children;
}

static inline MPI_Comm parent_comm(void)
{
    MPI_Comm parent;
    CHECK_OK(MPI_Comm_get_parent(&parent));
    return parent;
}

/* How many pieces of memory this process shares with processes of other jobs. */
static inline int shared_with_other_jobs(void)
{
    int count = 0;
    char line[1024];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "weft-pair") != NULL;
    fclose(maps);
    return count;
}

#endif
