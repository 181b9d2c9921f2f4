/* After fork, a buffer that has carried large messages is whole in the child, and still the parent's own.
 * ranks: 2 */
#include <sys/wait.h>

#include "raw_memory.h"

/* The buffer shares its first and last pages with other data. */
enum { MARGIN = 100, BYTES = SPAN - 2 * MARGIN };

static void fork_between_messages(unsigned char *pages, int sender)
{
    int gate[2], status;
    use_often(pages + MARGIN, BYTES, "before fork");
    write_pattern(pages, SPAN, 1);
    CHECK(pipe(gate) == 0);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        CHECK(close(gate[1]) == 0 && read(gate[0], &status, 1) == 0);
        CHECK(has_pattern(pages, SPAN, 1) && munmap(pages, SPAN) == 0);
        _exit(0);
    }
    pass_on(pages + MARGIN, BYTES, sender, "while a child lives");
    CHECK(close(gate[0]) == 0 && close(gate[1]) == 0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    pass_on(pages + MARGIN, BYTES, sender, "after a child has gone");
}

static void run_commands_during_messages(void)
{
    Buffer out = outgoing(8 * SPAN, DENSE, rank), in = incoming(8 * SPAN, DENSE);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(DATA(in), 1 - rank, 1, WORLD, &requests[0]);
    MPI_Isend(DATA(out), 1 - rank, 1, WORLD, &requests[1]);
    for (int round = 0, done; round < 3; round++) {
        MPI_Testall(2, requests, &done, statuses);
        CHECK_EQ(system("exit 3"), 3 << 8);
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        CHECK(child > 0 && waitpid(child, NULL, 0) == child);
    }
    MPI_Waitall(2, requests, statuses);
    CHECK(arrived(&in, 1 - rank));
    release(&out);
}

int main(void)
{
    check_start(&rank, &size);
    unsigned char *pages = map(NULL, SPAN, MAP_PRIVATE, -1);
    for (int sender = 0; sender < 2; sender++) {
        fork_between_messages(pages, sender);
        CHECK_EQ(system("exit 3"), 3 << 8);
        pass_on(pages, SPAN, sender, "after system");
        run_commands_during_messages();
    }
    return check_finish();
}
