// ranks: 2
// A call that succeeds at once still advances other operations: here, a receive that a synchronous
// send waits for. The sender tells through a file when it is done.
#include "check.h"
#include <stdio.h>
#include <unistd.h>

enum { IPROBE, PROBE, TEST_NULL, WAIT_NULL, TESTALL_NONE, CALLS };
enum { WAITING_TAG = 1, SYNCHRONOUS_TAG };

static void succeed_at_once(int call) {
    MPI_Request null = MPI_REQUEST_NULL;
    int flag = 1;
    if (call == IPROBE) MPI_Iprobe(0, WAITING_TAG, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    if (call == PROBE) MPI_Probe(0, WAITING_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (call == TEST_NULL) MPI_Test(&null, &flag, MPI_STATUS_IGNORE);
    if (call == WAIT_NULL) MPI_Wait(&null, MPI_STATUS_IGNORE);
    if (call == TESTALL_NONE) MPI_Testall(1, &null, &flag, MPI_STATUSES_IGNORE);
    CHECK(flag);
}

int main(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, WAITING_TAG, MPI_COMM_WORLD);
    else MPI_Probe(0, WAITING_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int call = 0; call < CALLS; call++) {
        char posted[32], sent[32];
        sprintf(posted, "posted-%d", call);
        sprintf(sent, "sent-%d", call);
        if (rank == 0) {
            while (access(posted, F_OK) != 0) usleep(100);
            MPI_Ssend(&call, 1, MPI_INT, 1, SYNCHRONOUS_TAG, MPI_COMM_WORLD);
            CHECK(fclose(fopen(sent, "w")) == 0);
            continue;
        }
        int value = -1;
        MPI_Request receive;
        MPI_Irecv(&value, 1, MPI_INT, 0, SYNCHRONOUS_TAG, MPI_COMM_WORLD, &receive);
        CHECK(fclose(fopen(posted, "w")) == 0);
        while (access(sent, F_OK) != 0) succeed_at_once(call);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
        CHECK(value == call);
    }
    if (rank == 1) puts("ok");
    return MPI_Finalize();
}
