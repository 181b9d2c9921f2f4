// Error handlers, classes, codes and strings.
// emulated: no, since the transport hardly matters to it
// ranks: 2
#include <string.h>

#include "check.h"

static int rank, size, calls, seen_code;
static MPI_Comm seen_comm;

static void handler(MPI_Comm *comm, int *code, ...)
{
    calls++;
    seen_comm = *comm;
    CHECK_OK(MPI_Error_class(*code, &seen_code));
}

static const char *string_of(int code)
{
    static char text[MPI_MAX_ERROR_STRING];
    int length;
    CHECK_OK(MPI_Error_string(code, text, &length));
    CHECK_EQ(length, strlen(text));
    CHECK(length < 256 && !strchr(text, '\n'));
    return text;
}

/* The code is the class, and its string names the rank and then the call. */
static void expect(int code, int error_class, const char *call)
{
    char start[128];
    snprintf(start, sizeof start, "rank %d: %s", rank, call);
    CHECK_EQ(code, error_class);
    if (strncmp(string_of(code), start, strlen(start)) != 0)
        check_failed(__FILE__, __LINE__, "\"%s\" does not start with \"%s\"", string_of(code), start);
}

static void bad_arguments(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request request;
    int data[2] = {0, 0};
    expect(MPI_Send(data, 1, MPI_INT, 7, 0, world), MPI_ERR_RANK, "MPI_Send(dest=7): MPI_ERR_RANK: ");
    expect(MPI_Send(data, 1, MPI_INT, 0, -5, world), MPI_ERR_TAG, "MPI_Send(tag=-5)");
    expect(MPI_Send_c(data, -1, MPI_INT, 0, 0, world), MPI_ERR_COUNT, "MPI_Send_c(count=-1)");
    expect(MPI_Send(NULL, 1, MPI_INT, 0, 0, world), MPI_ERR_BUFFER, "MPI_Send(buf=0x0)");
    expect(MPI_Bcast(data, 1, MPI_INT, 9, world), MPI_ERR_ROOT, "MPI_Bcast(root=9)");
    expect(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM, "MPI_Barrier(comm=MPI_COMM_NULL)");
    expect(MPI_Barrier((MPI_Comm)MPI_INT), MPI_ERR_COMM, "MPI_Barrier(comm=MPI_INT)");
    expect(MPI_Type_size((MPI_Datatype)0x12345678abc, data), MPI_ERR_TYPE, "MPI_Type_size(datatype=0x12345678abc)");
    expect(MPI_Comm_rank(world, NULL), MPI_ERR_ARG, "MPI_Comm_rank: MPI_ERR_ARG: rank is a null pointer");
    expect(MPI_Waitall(-2, NULL, MPI_STATUSES_IGNORE), MPI_ERR_COUNT, "MPI_Waitall: MPI_ERR_COUNT: count is -2");
    request = (MPI_Request)0x777;
    expect(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "MPI_Wait(request=0x777)");
    expect(MPI_Init(NULL, NULL), MPI_ERR_OTHER, "MPI_Init");

    CHECK_OK(MPI_Isend(data, 2, MPI_INT, rank, 0, world, &request));
    expect(MPI_Recv(&calls, 1, MPI_INT, rank, 0, world, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "MPI_Recv(count=1)");
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void user_handlers(void)
{
    MPI_Errhandler made, stale, found;
    MPI_Comm comm, child;
    int data;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    CHECK_OK(MPI_Comm_create_errhandler(handler, &made));
    CHECK_OK(MPI_Comm_set_errhandler(comm, made));
    stale = made;
    CHECK_OK(MPI_Errhandler_free(&made));
    CHECK(made == MPI_ERRHANDLER_NULL);
    CHECK_OK(MPI_Comm_split(comm, 0, 0, &child));
    CHECK_OK(MPI_Comm_free(&comm));

    CHECK_EQ(MPI_Send(&data, 1, MPI_INT, size, 0, child), MPI_ERR_RANK);
    CHECK(calls == 1 && seen_comm == child && seen_code == MPI_ERR_RANK);
    CHECK_OK(MPI_Comm_call_errhandler(child, MPI_ERR_IO));
    CHECK(calls == 2 && seen_code == MPI_ERR_IO);

    /* Once MPI_COMM_SELF has been given a handler, it takes the errors of no communicator. */
    CHECK_OK(MPI_Comm_get_errhandler(child, &found));
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, found));
    CHECK_EQ(MPI_Type_size(MPI_DATATYPE_NULL, &data), MPI_ERR_TYPE);
    CHECK(calls == 3 && seen_comm == MPI_COMM_SELF);

    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Errhandler_free(&found));
    CHECK_OK(MPI_Comm_free(&child));
    CHECK_CLASS(MPI_Comm_set_errhandler(MPI_COMM_WORLD, stale), MPI_ERR_ERRHANDLER);
}

static void added_codes(void)
{
    int error_class, code, flag, *last;
    CHECK_OK(MPI_Add_error_class(&error_class));
    CHECK_OK(MPI_Add_error_code(error_class, &code));
    CHECK(error_class > MPI_ERR_LASTCODE && code != error_class);
    CHECK_CLASS(code, error_class);
    CHECK_OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &flag));
    CHECK(flag && *last == error_class);
    CHECK(strcmp(string_of(code), "") == 0);
    CHECK_OK(MPI_Add_error_string(code, "the mesh is tangled"));
    CHECK(strcmp(string_of(code), "the mesh is tangled") == 0);

    CHECK_CLASS(MPI_Add_error_string(MPI_ERR_TAG, "mine"), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Add_error_code(code, &flag), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_class(error_class), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_code(code), MPI_ERR_ARG);
    CHECK_OK(MPI_Remove_error_string(code));
    CHECK_OK(MPI_Remove_error_code(code));
    CHECK_OK(MPI_Remove_error_class(error_class));
    CHECK_CLASS(MPI_Error_class(code, &flag), MPI_ERR_ARG);
}

int main(void)
{
    for (int error_class = MPI_SUCCESS; error_class <= MPI_ERR_ABI; error_class++) {
        CHECK_CLASS(error_class, error_class);
        CHECK(strncmp(string_of(error_class), "MPI_", 4) == 0);
    }
    check_start(&rank, &size);
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    bad_arguments();
    user_handlers();
    added_codes();
    return check_finish();
}
