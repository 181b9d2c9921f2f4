/* Connections to a rank's own listening ports that stay silent, send garbage or hang up neither stall
 * nor end the job, whether they come before its first message or after.
 * emulated: no, since RDMA has no listening sockets
 * ranks: 3 */
#include "check.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Returns how many ports there were. */
static int scan_own_ports(void)
{
    int ports = 0;
    for (int fd = 3; fd < 256; fd++) {
        struct sockaddr_in address;
        int listens = 0;
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        if (!listens || getsockname(fd, (void *)&address, &(socklen_t){sizeof address}) || address.sin_family != AF_INET)
            continue;
        CHECK_EQ(ntohl(address.sin_addr.s_addr), INADDR_LOOPBACK);
        ports++;
        const int lengths[] = {0, 1, 5, 18, 64, 4000};
        for (int nth = 0; nth < 36; nth++) {
            char garbage[4000];
            memset(garbage, (int[]){0, 'G', 255}[nth / 6 % 3], sizeof garbage);
            int caller = socket(AF_INET, SOCK_STREAM, 0);
            CHECK(connect(caller, (void *)&address, sizeof address) == 0);
            CHECK(send(caller, garbage, lengths[nth % 6], MSG_NOSIGNAL) == lengths[nth % 6]);
            if (nth >= 18)
                close(caller);
        }
    }
    return ports;
}

int main(void)
{
    int rank, size;
    check_start(&rank, &size);
    const char *transport = getenv("WEFT_TRANSPORT");
    int uses_tcp = getenv("WEFT_VIRTUAL_HOSTS") || (transport && strcmp(transport, "ofi:tcp") == 0);
    for (int scan = 0; scan < 2; scan++) {
        CHECK_EQ(scan_own_ports(), uses_tcp);
        for (int round = 0; round < 200; round++) {
            int sum;
            MPI_Allreduce(&(int){rank + round}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
            CHECK_EQ(sum, size * round + size * (size - 1) / 2);
        }
    }
    return check_finish();
}
