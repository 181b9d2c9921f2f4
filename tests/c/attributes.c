// Attribute caching on communicators and datatypes.
// emulated: no, since the transport hardly matters to it
// ranks: 1 3
#include <limits.h>
#include <string.h>

#include "check.h"

/* The values of deleted attributes, which are letters, in order. */
static char deleted[32];
static int callback_code = MPI_SUCCESS;

static int record(void *value)
{
    if (callback_code == MPI_SUCCESS)
        deleted[strlen(deleted)] = (char)(intptr_t)value;
    return callback_code;
}

static void expect_deleted(const char *letters)
{
    CHECK(strcmp(deleted, letters) == 0);
    memset(deleted, 0, sizeof deleted);
}

static int delete_from_comm(MPI_Comm comm, int key, void *value, void *extra)
{
    int size, finalized;
    (void)key, (void)extra;
    CHECK_OK(MPI_Comm_size(comm, &size));
    CHECK_OK(MPI_Finalized(&finalized));
    CHECK(!finalized);
    return record(value);
}

static int delete_from_type(MPI_Datatype type, int key, void *value, void *extra)
{
    (void)type, (void)key, (void)extra;
    return record(value);
}

static int copy_next_letter(MPI_Comm comm, int key, void *extra, void *value, void *copy, int *flag)
{
    (void)comm, (void)key;
    *(intptr_t *)copy = (intptr_t)value + 1;
    *flag = 1;
    return *(int *)extra;
}

/* The attribute's value, or 0 if it is not set. */
static intptr_t value_of(MPI_Comm comm, int key)
{
    void *value = NULL;
    int flag;
    CHECK_OK(MPI_Comm_get_attr(comm, key, &value, &flag));
    CHECK_EQ(flag, value != NULL);
    return (intptr_t)value;
}

static void predefined(int size)
{
    CHECK_EQ(*(int *)value_of(MPI_COMM_WORLD, MPI_TAG_UB), INT_MAX);
    CHECK_EQ(*(int *)value_of(MPI_COMM_SELF, MPI_TAG_UB), INT_MAX);
    CHECK_EQ(*(int *)value_of(MPI_COMM_WORLD, MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQ(*(int *)value_of(MPI_COMM_WORLD, MPI_HOST), MPI_PROC_NULL);
    CHECK_EQ(*(int *)value_of(MPI_COMM_WORLD, MPI_APPNUM), 0);
    CHECK(*(int *)value_of(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE) >= size);
    CHECK_CLASS(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Comm_delete_attr(MPI_COMM_WORLD, MPI_TAG_UB), MPI_ERR_KEYVAL);
}

static void copying(void)
{
    int shared, unshared, stepped, stale, copy_code = MPI_SUCCESS;
    MPI_Comm comm, copy;
    CHECK_OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, delete_from_comm, &shared, NULL));
    CHECK_OK(MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, &unshared, NULL));
    CHECK_OK(MPI_Comm_create_keyval(copy_next_letter, delete_from_comm, &stepped, &copy_code));
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    CHECK_OK(MPI_Comm_set_attr(comm, shared, (void *)'a'));
    CHECK_OK(MPI_Comm_set_attr(comm, shared, (void *)'b'));
    expect_deleted("a");
    CHECK_OK(MPI_Attr_put(comm, unshared, (void *)'n'));
    CHECK_OK(MPI_Comm_set_attr(comm, stepped, (void *)'x'));

    CHECK_OK(MPI_Comm_dup(comm, &copy));
    CHECK_EQ(value_of(copy, shared), 'b');
    CHECK_EQ(value_of(copy, unshared), 0);
    CHECK_EQ(value_of(copy, stepped), 'y');
    CHECK_OK(MPI_Comm_free(&copy));
    expect_deleted("yb");

    /* A failed copy undoes the earlier ones, and a failed delete loses nothing. */
    copy_code = MPI_ERR_NO_MEM;
    CHECK_CLASS(MPI_Comm_dup(comm, &copy), MPI_ERR_NO_MEM);
    expect_deleted("b");
    callback_code = MPI_ERR_OTHER;
    CHECK_CLASS(MPI_Comm_set_attr(comm, shared, (void *)'c'), MPI_ERR_OTHER);
    CHECK_CLASS(MPI_Comm_free(&comm), MPI_ERR_OTHER);
    CHECK_EQ(value_of(comm, shared), 'b');
    callback_code = MPI_SUCCESS;

    /* A freed keyval lasts as long as its attributes. */
    stale = shared;
    CHECK_OK(MPI_Comm_free_keyval(&shared));
    CHECK_EQ(shared, MPI_KEYVAL_INVALID);
    CHECK_OK(MPI_Comm_free(&comm));
    expect_deleted("xb");
    CHECK_CLASS(MPI_Comm_set_attr(MPI_COMM_WORLD, stale, NULL), MPI_ERR_KEYVAL);
}

static void on_datatypes(void)
{
    int key, flag;
    void *value;
    MPI_Datatype copy;
    CHECK_OK(MPI_Type_create_keyval(MPI_TYPE_DUP_FN, delete_from_type, &key, NULL));
    CHECK_CLASS(MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL), MPI_ERR_KEYVAL);
    CHECK_OK(MPI_Type_set_attr(MPI_INT, key, (void *)'t'));
    CHECK_OK(MPI_Type_dup(MPI_INT, &copy));
    CHECK_OK(MPI_Type_get_attr(copy, key, &value, &flag));
    CHECK(flag && value == (void *)'t');
    CHECK_OK(MPI_Type_free(&copy));
    CHECK_OK(MPI_Type_delete_attr(MPI_INT, key));
    expect_deleted("tt");
    CHECK_OK(MPI_Type_free_keyval(&key));
}

int main(void)
{
    int rank, size, key;
    check_start(&rank, &size);
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    predefined(size);
    copying();
    on_datatypes();
    for (intptr_t letter = 'p'; letter <= 'r'; letter++) {
        CHECK_OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_from_comm, &key, NULL));
        CHECK_OK(MPI_Comm_set_attr(MPI_COMM_SELF, key, (void *)letter));
    }
    check_finish();
    expect_deleted("rqp");
    return 0;
}
