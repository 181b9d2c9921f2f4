// Info objects, before init, during it and after finalize.
// emulated: no, since it sends nothing
// ranks: 2
#include <string.h>

#include "check.h"

static void expect(MPI_Info info, const char *key, const char *expected)
{
    char value[MPI_MAX_INFO_VAL];
    int room = sizeof value, flag;
    CHECK_OK(MPI_Info_get_string(info, key, &room, value, &flag));
    CHECK(flag && strcmp(value, expected) == 0);
    CHECK_EQ(room, strlen(expected) + 1);
}

static void basics(void)
{
    MPI_Info info, copy;
    char text[MPI_MAX_INFO_KEY] = "untouched";
    int count, flag, room;
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "first", "old"));
    CHECK_OK(MPI_Info_set(info, "second", ""));
    CHECK_OK(MPI_Info_set(info, "first", "replaced"));
    CHECK_OK(MPI_Info_dup(info, &copy));
    CHECK_OK(MPI_Info_delete(info, "first"));
    CHECK_OK(MPI_Info_get_nkeys(info, &count));
    CHECK_EQ(count, 1);
    expect(copy, "first", "replaced");
    expect(copy, "second", "");

    room = 5;
    CHECK_OK(MPI_Info_get_string(info, "first", &room, text, &flag));
    CHECK(!flag && room == 5 && strcmp(text, "untouched") == 0);
    CHECK_OK(MPI_Info_get_string(copy, "first", &room, text, &flag));
    CHECK(flag && room == 9 && memcmp(text, "repl\0ched", 9) == 0);
    room = 0;
    CHECK_OK(MPI_Info_get_string(copy, "first", &room, NULL, &flag));
    CHECK_EQ(room, 9);
    CHECK_OK(MPI_Info_get(copy, "first", 3, text, &flag));
    CHECK(strcmp(text, "rep") == 0);
    CHECK_OK(MPI_Info_get_valuelen(copy, "first", &room, &flag));
    CHECK_EQ(room, 8);
    CHECK_OK(MPI_Info_get_nthkey(copy, 1, text));
    CHECK(strcmp(text, "second") == 0);

    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Info_free(&copy));
    CHECK(info == MPI_INFO_NULL);
}

static void bad_input(void)
{
    MPI_Info info, stale, env = MPI_INFO_ENV;
    char text[MPI_MAX_INFO_VAL + 1] = "";
    int count;
    CHECK_OK(MPI_Info_create(&info));
    memset(text, 'x', MPI_MAX_INFO_VAL);
    CHECK_CLASS(MPI_Info_set(info, "key", text), MPI_ERR_INFO_VALUE);
    CHECK_CLASS(MPI_Info_set(info, text, "value"), MPI_ERR_INFO_KEY);
    CHECK_CLASS(MPI_Info_set(info, "", "value"), MPI_ERR_INFO_KEY);
    CHECK_CLASS(MPI_Info_set(info, "key", NULL), MPI_ERR_ARG);
    CHECK_OK(MPI_Info_set(info, "key", text + 1));
    expect(info, "key", text + 1);
    CHECK_CLASS(MPI_Info_delete(info, "other"), MPI_ERR_INFO_NOKEY);
    CHECK_CLASS(MPI_Info_get_nthkey(info, 1, text), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Info_free(&env), MPI_ERR_INFO);
    stale = info;
    CHECK_OK(MPI_Info_free(&info));
    CHECK_CLASS(MPI_Info_get_nkeys(stale, &count), MPI_ERR_INFO);
}

int main(int argc, char **argv)
{
    char *words[] = {"solver", "-v", "input"};
    MPI_Info env;
    int rank, size, keys_before, keys;
    basics();
    CHECK_OK(MPI_Info_create_env(3, words, &env));
    expect(env, "command", "solver");
    expect(env, "argv", "-v input");
    CHECK_OK(MPI_Info_get_nkeys(env, &keys_before));

    check_start(&rank, &size);
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    CHECK_EQ(argc, 1);
    expect(MPI_INFO_ENV, "command", argv[0]);
    expect(MPI_INFO_ENV, "maxprocs", "2");
    CHECK_OK(MPI_Info_create_env(3, words, &env));
    CHECK_OK(MPI_Info_get_nkeys(env, &keys));
    CHECK_EQ(keys, keys_before);
    bad_input();
    check_finish();

    basics();
    return 0;
}
