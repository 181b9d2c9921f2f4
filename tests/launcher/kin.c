/* A parent or a child, which does what its arguments say, in order. Then it finalizes.
 *
 *   spawn END N [KEY=VALUE]... -- COMMAND... [+ N ... -- COMMAND...]... END      END is any unused word
 *   say TEXT      rank 0 prints it
 *   echo TEXT     every rank prints it, as a shell expands it, with $R, $N, $APP and $UNIVERSE set
 *   meet, part    a sum over, and disconnecting from, the parents and the latest children
 *   repeat N      spawns one child and parts from it so many times
 *   cd DIR, swell, exit CODE, nap, wait, finalize, childless */
#include "check.h"
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST = 16 };
static int rank, size;
static MPI_Comm relatives[2] = {MPI_COMM_NULL, MPI_COMM_NULL};
static volatile sig_atomic_t deaths;

static void note_death(int number)
{
    deaths += number == SIGCHLD;
}

/* Returns the last word that it has used. */
static char **spawn(char **word)
{
    char *end = *word++, *commands[MOST], **arguments[MOST], message[MPI_MAX_ERROR_STRING];
    int counts[MOST], programs = 0, length;
    MPI_Info infos[MOST];
    for (int more = 1; more; programs++, word++) {
        counts[programs] = atoi(*word++);
        MPI_Info_create(&infos[programs]);
        for (; strcmp(*word, "--"); word++) {
            char *key = strsep(word, "=");
            MPI_Info_set(infos[programs], key, *word);
        }
        commands[programs] = *++word;
        arguments[programs] = word + 1;
        while (strcmp(*word, "+") && strcmp(*word, end))
            word++;
        more = !strcmp(*word, "+");
        *word = NULL;
    }
    int code = MPI_Comm_spawn_multiple(
        programs, commands, arguments, counts, infos, size - 1, MPI_COMM_WORLD, &relatives[1], MPI_ERRCODES_IGNORE);
    if (code != MPI_SUCCESS) {
        CHECK_CLASS(code, MPI_ERR_SPAWN);
        MPI_Error_string(code, message, &length);
        if (rank == size - 1)
            puts(message);
        relatives[1] = MPI_COMM_NULL;
    }
    return word - 1;
}

static void export(const char *name, int value)
{
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    setenv(name, text, 1);
}

static void echo(const char *text)
{
    int *appnum, *universe, has_appnum, has_universe;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &has_appnum);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &has_universe);
    export("R", rank);
    export("N", size);
    export("APP", has_appnum ? *appnum : -1);
    export("UNIVERSE", has_universe ? *universe : -1);
    setenv("TEXT", text, 1);
    CHECK_EQ(system("eval \"echo \\\"$TEXT\\\"\""), 0);
}

static void meet(MPI_Comm *others)
{
    int one = 1, sum, remote;
    MPI_Comm_remote_size(*others, &remote);
    CHECK_OK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, *others));
    CHECK_EQ(sum, remote);
}

static void part(MPI_Comm *others)
{
    meet(others);
    CHECK_OK(MPI_Comm_disconnect(others));
}

static void with_relatives(void (*act)(MPI_Comm *))
{
    for (int nth = 1; nth >= 0; nth--)
        if (relatives[nth] != MPI_COMM_NULL)
            act(&relatives[nth]);
}

static void repeat(char *program, int times)
{
    char *arguments[] = {"part", NULL};
    while (times--) {
        CHECK_OK(MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &relatives[1], MPI_ERRCODES_IGNORE));
        part(&relatives[1]);
    }
}

/* Makes the environment larger than the launcher's frames. */
static void swell(void)
{
    static char value[100001];
    memset(value, 'x', sizeof value - 1);
    setenv("BIG", value, 1);
}

int main(int argc, char **argv)
{
    int finalized = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGCHLD, note_death);
    check_start(&rank, &size);
    MPI_Comm_get_parent(&relatives[0]);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (char **word = argv + 1; word < argv + argc; word++) {
        if (!strcmp(*word, "spawn"))
            word = spawn(word + 1);
        else if (!strcmp(*word, "say"))
            word++, (void)(rank == 0 && puts(*word));
        else if (!strcmp(*word, "echo"))
            echo(*++word);
        else if (!strcmp(*word, "meet"))
            with_relatives(meet);
        else if (!strcmp(*word, "part"))
            with_relatives(part);
        else if (!strcmp(*word, "repeat"))
            repeat(argv[0], atoi(*++word));
        else if (!strcmp(*word, "cd"))
            CHECK_EQ(chdir(*++word), 0);
        else if (!strcmp(*word, "swell"))
            swell();
        else if (!strcmp(*word, "exit"))
            exit(atoi(*++word));
        else if (!strcmp(*word, "nap"))
            sleep(1);
        else if (!strcmp(*word, "wait"))
            for (puts("ready");;)
                pause();
        else if (!strcmp(*word, "finalize"))
            finalized = MPI_Finalize() == MPI_SUCCESS;
        else if (!strcmp(*word, "childless"))
            CHECK(deaths == 0 && waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
        else
            check_failed(__FILE__, __LINE__, "no such word: %s", *word);
    }
    return finalized ? 0 : MPI_Finalize();
}
