/* Makes the mistake with sessions that its argument names. */
#include "../c/sessions.h"
#include <string.h>

int main(int argc, char **argv)
{
    const char *mistake = argv[argc - 1];
    int is_last = launched_rank() == 1, size;
    if (!strcmp(mistake, "absent") && is_last)
        return 0;
    MPI_Session session = open_session(), stale = session;
    MPI_Comm comm = comm_of_first(session, 0, "all");
    if (!strcmp(mistake, "open") && is_last)
        return 0;
    if (!strcmp(mistake, "world") && is_last)
        MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(mistake, "finalize") && is_last)
        MPI_Finalize();
    MPI_Comm_disconnect(&comm);
    MPI_Session_finalize(&session);
    if (!strcmp(mistake, "stale") && is_last) {
        session = open_session();
        MPI_Session_finalize(&stale);
    }
    if (!strcmp(mistake, "no-init") && !is_last) {
        MPI_Init(NULL, NULL);
        MPI_Finalize();
    }
    return 0;
}
