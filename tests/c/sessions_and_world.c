/* Sessions before, during, across and after the world model, which starts again while only some ranks have one.
 * ranks: 1 3
 * env: WEFT_PROGRESS_THREAD=1 */
#include "sessions.h"

static char unwanted[200000];

static void live_once(int salt)
{
    MPI_Request request;
    int rank, size, flag;
    check_start(&rank, &size);
    check_world_model(1, 0);
    talk(MPI_COMM_WORLD, salt);
    talk(MPI_COMM_SELF, salt);
    CHECK_OK(MPI_Iprobe(MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE));
    CHECK(!flag);
    talk_in_session(0, "within", salt);
    /* Neither this message nor a request that is never freed may reach into the next world. */
    CHECK_OK(MPI_Isend(unwanted, sizeof unwanted, MPI_CHAR, (rank + 1) % size, 7, MPI_COMM_WORLD, &request));
    CHECK_OK(MPI_Request_free(&request));
    CHECK_OK(MPI_Recv_init(NULL, 0, MPI_INT, 0, 8, MPI_COMM_WORLD, &request));
    CHECK_OK(MPI_Finalize());
    check_world_model(1, 1);
}

int main(void)
{
    talk_in_session(0, "before", 1);
    check_world_model(0, 0);
    live_once(2);
    talk_in_session(0, "after", 3);

    MPI_Session session = open_session();
    MPI_Comm comm = comm_of_first(session, 0, "across");
    live_once(4);
    talk(comm, 5);
    live_once(6);
    talk(comm, 7);
    CHECK_OK(MPI_Comm_disconnect(&comm));

    if (launched_rank() != 0)
        CHECK_OK(MPI_Session_finalize(&session));
    live_once(8);
    talk_in_session(0, "between", 9);
    live_once(10);
    if (launched_rank() == 0)
        CHECK_OK(MPI_Session_finalize(&session));
    live_once(11);
    /* The others exit meanwhile. */
    if (launched_rank() == 0)
        talk_in_session(1, "alone", 12);
    return say_ok();
}
