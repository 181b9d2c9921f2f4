/* A stale or wrong request or message handle is an error that harms no other operation.
 * ranks: 1 */
#include "messages.h"

/* `pending` comes first in each array: the bad handle must be noticed without waiting for it. */
static void completions_refuse(MPI_Request bad, MPI_Request pending)
{
    MPI_Request both[] = {pending, bad};
    MPI_Status *none = MPI_STATUSES_IGNORE;
    int flag, index, indices[2];
    CHECK_CLASS(MPI_Wait(&bad, none), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Test(&bad, &flag, none), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Request_get_status(bad, &flag, none), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Testany(2, both, &index, &flag, none), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Testsome(2, both, &index, indices, none), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Testall(2, both, &flag, none), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Request_get_status_any(2, both, &index, &flag, none), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Request_get_status_some(2, both, &index, indices, none), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Request_get_status_all(2, both, &flag, none), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Waitany(2, both, &index, none), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Waitsome(2, both, &index, indices, none), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Waitall(2, both, none), MPI_ERR_REQUEST);
    CHECK(both[0] == pending && stays_pending(pending));
}

static void other_calls_refuse(MPI_Request bad)
{
    CHECK_CLASS(MPI_Cancel(&bad), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Request_free(&bad), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Start(&bad), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Startall(1, &bad), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Grequest_complete(bad), MPI_ERR_REQUEST);
}

static void bad_requests(void)
{
    Buffer plain_in = incoming(TINY, DENSE), persistent_in = incoming(TINY, DENSE);
    MPI_Request plain, persistent;
    MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, WORLD, &plain);
    MPI_Recv_init(NULL, 0, MPI_BYTE, 0, 0, WORLD, &persistent);
    const MPI_Request bad[] = {plain, persistent, (MPI_Request)WORLD, NULL, (MPI_Request)&plain};
    send_pattern(0, 0, 0, 0, WORLD);
    CHECK_OK(MPI_Wait(&plain, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Request_free(&persistent));

    /* These may take the places of the stale ones. */
    MPI_Irecv(DATA(plain_in), 0, 1, WORLD, &plain);
    MPI_Recv_init(DATA(persistent_in), 0, 2, WORLD, &persistent);
    CHECK_OK(MPI_Start(&persistent));
    for (int i = 0; i < COUNT_OF(bad); i++) {
        completions_refuse(bad[i], plain);
        other_calls_refuse(bad[i]);
    }
    other_calls_refuse(MPI_REQUEST_NULL);
    CHECK_CLASS(MPI_Start(&plain), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Start(&persistent), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Grequest_complete(plain), MPI_ERR_REQUEST);

    send_pattern(TINY, 1, 0, 1, WORLD);
    send_pattern(TINY, 2, 0, 2, WORLD);
    CHECK_OK(MPI_Wait(&plain, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Wait(&persistent, MPI_STATUS_IGNORE));
    CHECK(arrived(&plain_in, 1) && arrived(&persistent_in, 2));
    CHECK_OK(MPI_Request_free(&persistent));
}

static MPI_Message matched_message(int bytes)
{
    MPI_Message message;
    send_pattern(bytes, 1, 0, 0, WORLD);
    CHECK_OK(MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE));
    return message;
}

static void bad_messages(void)
{
    Buffer buffer = incoming(TINY, DENSE);
    MPI_Message message = matched_message(TINY + 1);
    MPI_Message bad[] = {message, MPI_MESSAGE_NULL, (MPI_Message)WORLD, NULL};
    CHECK_CLASS(MPI_Mrecv(DATA(buffer), &message, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK(message == MPI_MESSAGE_NULL && holds(&buffer, 1, TINY));

    blank(&buffer);
    message = matched_message(TINY);
    MPI_Request request;
    for (int i = 0; i < COUNT_OF(bad); i++) {
        /* The standard has no class for message handles. */
        int class = check_class(MPI_Mrecv(DATA(buffer), &bad[i], MPI_STATUS_IGNORE));
        CHECK(class == MPI_ERR_REQUEST || class == MPI_ERR_ARG);
        CHECK_CLASS(MPI_Imrecv(DATA(buffer), &bad[i], &request), class);
    }
    CHECK_CLASS(MPI_Mrecv(buffer.data, -1, MPI_BYTE, &message, MPI_STATUS_IGNORE), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Imrecv(buffer.data, 1, MPI_DATATYPE_NULL, &message, &request), MPI_ERR_TYPE);
    CHECK(is_blank(&buffer));
    CHECK_OK(MPI_Mrecv(DATA(buffer), &message, MPI_STATUS_IGNORE));
    CHECK(arrived(&buffer, 1));
}

int main(void)
{
    check_start(&rank, &size);
    return_errors();
    bad_requests();
    bad_messages();
    return check_finish();
}
