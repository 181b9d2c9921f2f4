/* Ports and MPI_Comm_join within one job, and what bad or stale names do.
 * emulated: no, since ports do not use RDMA
 * ranks: 2 5 */
#include <sys/socket.h>
#include <sys/un.h>

#include "jobs.h"

static void check_joined(MPI_Comm *joined, int remote_size)
{
    int one = 1, sum;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, *joined);
    CHECK_EQ(sum, remote_size);
    MPI_Comm_disconnect(joined);
}

static MPI_Info with_timeout(const char *seconds)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", seconds);
    return info;
}

static void halves_connect(const char *port)
{
    MPI_Comm half, joined;
    int half_rank, is_odd = rank % 2;
    MPI_Comm_split(WORLD, is_odd, rank, &half);
    MPI_Comm_rank(half, &half_rank);
    const char *significant = half_rank == 0 ? port : NULL;
    CHECK_OK((is_odd ? MPI_Comm_connect : MPI_Comm_accept)(significant, MPI_INFO_NULL, 0, half, &joined));
    check_joined(&joined, (size + is_odd) / 2);
    MPI_Comm_free(&half);
}

/* One caller has given up before the others come, all at once. */
static void callers_queue(const char *port)
{
    MPI_Comm joined;
    MPI_Info brief = with_timeout(" 0.05");
    if (rank == 1)
        CHECK_CLASS(MPI_Comm_connect(port, brief, 0, MPI_COMM_SELF, &joined), MPI_ERR_PORT);
    MPI_Barrier(WORLD);
    for (int nth = 0; nth < (rank == 0 ? size - 1 : 1); nth++) {
        CHECK_OK((rank ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &joined));
        check_joined(&joined, 1);
    }
    CHECK_CLASS(MPI_Comm_accept(port, brief, 0, WORLD, &joined), MPI_ERR_PORT);
    MPI_Info_free(&brief);
}

/* An accept that has no time to wait still takes a caller that is there, and leaves none half accepted. */
static void a_server_polls(const char *port)
{
    MPI_Comm joined;
    MPI_Info no_time = with_timeout("0");
    MPI_Barrier(WORLD);
    if (rank == 0)
        while (MPI_Comm_accept(port, no_time, 0, MPI_COMM_SELF, &joined) != MPI_SUCCESS)
            usleep(1000);
    if (rank == 1)
        CHECK_OK(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &joined));
    if (rank < 2)
        check_joined(&joined, 1);
    MPI_Info_free(&no_time);
}

static void all_are_refused(const char *port)
{
    MPI_Comm joined = WORLD;
    CHECK_CLASS(MPI_Comm_connect(port, MPI_INFO_NULL, size - 1, WORLD, &joined), MPI_ERR_PORT);
    CHECK(joined == MPI_COMM_NULL);
    CHECK_CLASS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &joined), MPI_ERR_PORT);
    CHECK_CLASS(MPI_Close_port(port), MPI_ERR_PORT);
}

static void a_wrong_secret_gets_nobody_in(const char *port)
{
    MPI_Comm joined;
    char forged[MPI_MAX_PORT_NAME];
    if (rank == 1) {
        char *secret = strcpy(forged, port) + strlen("weft1/0123456789abcdef/0123456789abcdef/");
        *secret = *secret == '0' ? '1' : '0';
        CHECK_CLASS(MPI_Comm_connect(forged, MPI_INFO_NULL, 0, MPI_COMM_SELF, &joined), MPI_ERR_PORT);
    }
    if (rank < 2) {
        CHECK_OK((rank ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &joined));
        check_joined(&joined, 1);
    }
}

static void two_join_by_a_socket(void)
{
    struct sockaddr_un address = {AF_UNIX, "socket"};
    MPI_Comm joined;
    char byte = 'x';
    int end = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK_CLASS(MPI_Comm_join(end, &joined), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Comm_join(-1, &joined), MPI_ERR_ARG);
    if (rank == 0) {
        CHECK(bind(end, (struct sockaddr *)&address, sizeof address) == 0 && listen(end, 1) == 0);
        give_signal("listening");
        end = accept(end, NULL, NULL);
    } else {
        await_signal("listening");
        CHECK(connect(end, (struct sockaddr *)&address, sizeof address) == 0);
    }
    CHECK_OK(MPI_Comm_join(end, &joined));
    check_joined(&joined, 1);
    CHECK(write(end, &byte, 1) == 1 && read(end, &byte, 1) == 1 && byte == 'x');
}

int main(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm joined;
    check_start(&rank, &size);
    return_errors();
    if (rank == 0)
        CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
    halves_connect(port);
    callers_queue(port);
    a_server_polls(port);
    a_wrong_secret_gets_nobody_in(port);
    CHECK_CLASS(MPI_Comm_accept(port, MPI_INFO_NULL, size, WORLD, &joined), MPI_ERR_ROOT);
    MPI_Info vague = with_timeout("soon");
    CHECK_CLASS(MPI_Comm_connect(port, vague, 0, MPI_COMM_SELF, &joined), MPI_ERR_INFO_VALUE);
    if (rank == 0)
        CHECK_OK(MPI_Close_port(port));
    MPI_Barrier(WORLD);
    all_are_refused(port);
    port[strlen(port) - 1] = 0;
    all_are_refused(port);
    all_are_refused("");
    all_are_refused("tag#0$description#localhost$port#80$");
    if (rank < 2)
        two_join_by_a_socket();
    return check_finish();
}
