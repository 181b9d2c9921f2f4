/* A process that has finalized is not taken for dead by one that only now receives its first message.
 * emulated: no, since jobs do not talk to each other by RDMA
 * ranks: 2
 * env: WEFT_TRANSPORT=ofi:tcp WEFT_IFACE=lo */
#include <signal.h>

#include "jobs.h"

static const char *signal_of(const char *event, int parent)
{
    static char name[32];
    snprintf(name, sizeof name, "%s-%d", event, parent);
    return name;
}

/* After a session it still listens, but answers nobody. */
static int child(int parent)
{
    MPI_Session session;
    int pid = getpid();
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    await_signal(signal_of("away", parent));
    MPI_Send(&pid, 1, MPI_INT, parent, 0, parent_comm());
    MPI_Finalize();
    MPI_Session_finalize(&session);
    give_signal(signal_of("finalized", parent));
    await_signal(signal_of("received", parent));
    return 0;
}

int main(int argc, char **argv)
{
    check_start(&rank, &size);
    /* Equal ranks have a link from the start. */
    int partner = size - 1 - rank, pid = 0, has_more;
    if (argc > 1)
        return child(partner);
    MPI_Comm children = spawn_self(argv[0], "child", size, WORLD);
    give_signal(signal_of("away", rank));
    await_signal(signal_of("finalized", rank));
    MPI_Recv(&pid, 1, MPI_INT, partner, 0, children, MPI_STATUS_IGNORE);
    give_signal(signal_of("received", rank));
    CHECK(pid > 0);
    while (kill(pid, 0) == 0)
        usleep(200);
    MPI_Iprobe(partner, 0, children, &has_more, MPI_STATUS_IGNORE);
    CHECK(!has_more);
    MPI_Comm_disconnect(&children);
    return check_finish();
}
