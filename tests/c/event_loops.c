/* A wait with a time limit, and requests that an event loop watches while it makes no MPI call.
 * ranks: 2
 * env: WEFT_PROGRESS_THREAD=1 */
#include <math.h>
#include <poll.h>

#include "messages.h"

static bool is_readable(int descriptor, int milliseconds)
{
    return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, milliseconds) == 1;
}

static void a_wait_gives_up_and_can_be_repeated(void)
{
    if (rank == 1) {
        await_signal("gave up");
        send_pattern(LARGE, 1, 0, 5, WORLD);
        return;
    }
    MPI_Request request;
    MPI_Status status;
    int done = -1;
    Buffer in = incoming(LARGE, DENSE);
    MPI_Irecv(DATA(in), 1, MPI_ANY_TAG, WORLD, &request);
    for (double limit = 0; limit < 0.1; limit += 0.04) {
        double start = MPI_Wtime();
        CHECK_OK(MPIX_Wait_timeout(&request, limit, &done, &status));
        CHECK(!done && request != MPI_REQUEST_NULL && MPI_Wtime() - start >= limit);
    }
    CHECK_CLASS(MPIX_Wait_timeout(&request, -1, &done, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPIX_Wait_timeout(&request, NAN, &done, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPIX_Wait_timeout(&request, 1, NULL, &status), MPI_ERR_ARG);
    give_signal("gave up");
    CHECK_OK(MPIX_Wait_timeout(&request, INFINITY, &done, &status));
    CHECK(done && request == MPI_REQUEST_NULL && describes(&status, 1, 5, LARGE) && arrived(&in, 1));
    CHECK_OK(MPIX_Wait_timeout(&request, 1e300, &done, &status));
    CHECK(done && is_empty(&status));
}

static void descriptors_tell_of_completion(int round)
{
    enum { SEND, RECEIVE, SUM, REQUESTS };
    MPI_Request requests[REQUESTS];
    int descriptors[REQUESTS], sum = rank + round, done;
    Buffer out = outgoing(LARGE, RAGGED, rank), in = incoming(LARGE, STRIDED);
    if (rank == 1)
        await_signal("watching");
    MPI_Isend(DATA(out), !rank, 0, WORLD, &requests[SEND]);
    MPI_Irecv(DATA(in), !rank, 0, WORLD, &requests[RECEIVE]);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[SUM]);
    for (int nth = 0; nth < REQUESTS; nth++) {
        CHECK_OK(MPIX_Request_get_fd(requests[nth], &descriptors[nth]));
        CHECK(rank == 1 || !is_readable(descriptors[nth], round == 0 ? 20 : 0));
    }
    if (rank == 0)
        give_signal("watching");
    for (int nth = 0; nth < REQUESTS; nth++)
        CHECK(is_readable(descriptors[nth], -1));
    for (int nth = 0; nth < REQUESTS; nth++) {
        MPI_Test(&requests[nth], &done, MPI_STATUS_IGNORE);
        CHECK(done && close(descriptors[nth]) == 0);
    }
    CHECK(arrived(&in, !rank) && sum == 1 + 2 * round);
    release(&out);
}

int main(void)
{
    MPI_Request request;
    int descriptor;
    check_start(&rank, &size);
    return_errors();
    a_wait_gives_up_and_can_be_repeated();
    for (int round = 0; round < effort(20, 2); round++)
        descriptors_tell_of_completion(round);

    CHECK_OK(MPIX_Request_get_fd(MPI_REQUEST_NULL, &descriptor));
    CHECK(is_readable(descriptor, 0));
    CHECK_CLASS(MPIX_Request_get_fd(MPI_REQUEST_NULL, NULL), MPI_ERR_ARG);
    MPI_Irecv(NULL, 0, MPI_INT, rank, 0, WORLD, &request);
    MPIX_Request_get_fd(request, &descriptor);
    MPI_Cancel(&request);
    CHECK(is_readable(descriptor, -1));
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Irecv(NULL, 0, MPI_INT, rank, 0, WORLD, &request);
    MPIX_Request_get_fd(request, &descriptor);
    check_finish();
    CHECK(is_readable(descriptor, 0));
    return 0;
}
