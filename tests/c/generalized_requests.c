/* Generalized requests call back in the standard's order, and their callbacks may call MPI.
 * ranks: 1 */
#include <pthread.h>

#include "messages.h"

enum { SOURCE = 5, TAG = 6, INTS = 7 };

/* Callbacks append to the log: q for query, f for free, c for cancel (C once complete). */
typedef struct {
    MPI_Request request;
    char log[16];
    int query_code, free_code;
} Task;

static int query(void *state, MPI_Status *status)
{
    Task *task = state;
    MPI_Status_set_source(status, SOURCE);
    MPI_Status_set_tag(status, TAG);
    MPI_Status_set_elements(status, MPI_INT, INTS);
    MPI_Status_set_cancelled(status, strchr(task->log, 'c') != NULL);
    strcat(task->log, "q");
    return task->query_code;
}

static int on_free(void *state)
{
    Task *task = state;
    CHECK(nothing_waits(WORLD));
    strcat(task->log, "f");
    return task->free_code;
}

static int on_cancel(void *state, int complete)
{
    Task *task = state;
    strcat(task->log, complete ? "C" : "c");
    return complete ? MPI_SUCCESS : MPI_Grequest_complete(task->request);
}

static MPI_Request begin(Task *task)
{
    *task = (Task){0};
    CHECK_OK(MPI_Grequest_start(query, on_free, on_cancel, task, &task->request));
    return task->request;
}

static bool logged(const Task *task, const char *expected)
{
    if (strcmp(task->log, expected) == 0)
        return true;
    fprintf(stderr, "the callbacks were \"%s\", not \"%s\"\n", task->log, expected);
    return false;
}

static bool is_the_answer(const MPI_Status *status)
{
    return describes(status, SOURCE, TAG, INTS * sizeof(int));
}

static void completes_when_told(void)
{
    Task task;
    MPI_Request request = begin(&task);
    MPI_Status status;
    int done;
    MPI_Test(&request, &done, &status);
    CHECK(!done && stays_pending(request));
    MPI_Grequest_complete(request);
    CHECK(logged(&task, ""));
    MPI_Request_get_status(request, &done, &status);
    CHECK(done && is_the_answer(&status) && logged(&task, "q"));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(request == MPI_REQUEST_NULL && logged(&task, "qqf"));
}

static void is_freed_by_the_later_call(bool completes_first)
{
    Task task;
    MPI_Request request = begin(&task);
    completes_first ? MPI_Grequest_complete(task.request) : MPI_Request_free(&request);
    CHECK(logged(&task, ""));
    completes_first ? MPI_Request_free(&request) : MPI_Grequest_complete(task.request);
    CHECK(request == MPI_REQUEST_NULL && logged(&task, "f"));
}

static void hears_of_a_cancel(bool completes_first)
{
    Task task;
    MPI_Request request = begin(&task);
    MPI_Status status;
    if (completes_first)
        MPI_Grequest_complete(request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    CHECK(was_cancelled(&status) == !completes_first && logged(&task, completes_first ? "Cqf" : "cqf"));
}

static void passes_on_errors(void)
{
    Task tasks[2];
    MPI_Request requests[2] = {begin(&tasks[0])};
    tasks[0].free_code = MPI_ERR_IO;
    MPI_Grequest_complete(requests[0]);
    CHECK_CLASS(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_ERR_IO);

    int done;
    requests[0] = begin(&tasks[0]);
    requests[1] = begin(&tasks[1]);
    tasks[1].query_code = tasks[1].free_code = MPI_ERR_QUOTA;
    MPI_Grequest_complete(requests[0]);
    MPI_Grequest_complete(requests[1]);
    CHECK_CLASS(MPI_Request_get_status(requests[1], &done, MPI_STATUS_IGNORE), MPI_ERR_QUOTA);
    MPI_Status statuses[2];
    scramble(statuses, 2);
    CHECK_CLASS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && check_class(statuses[1].MPI_ERROR) == MPI_ERR_QUOTA);
    CHECK(logged(&tasks[0], "qf") && logged(&tasks[1], "qqf"));
}

static void *complete_later(void *task)
{
    usleep(100000); /* a chance for the waiter to fall asleep */
    MPI_Grequest_complete(((Task *)task)->request);
    return NULL;
}

static void wakes_a_waiting_thread(void)
{
    Task task;
    MPI_Request requests[] = {MPI_REQUEST_NULL, begin(&task)};
    MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, WORLD, &requests[0]);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, complete_later, &task) == 0);
    MPI_Status status;
    int index;
    MPI_Waitany(2, requests, &index, &status);
    CHECK(index == 1 && is_the_answer(&status) && logged(&task, "qf"));
    pthread_join(thread, NULL);
    send_pattern(0, 0, 0, 0, WORLD);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

int main(void)
{
    check_start(&rank, &size);
    return_errors();
    completes_when_told();
    for (int completes_first = 0; completes_first < 2; completes_first++) {
        is_freed_by_the_later_call(completes_first);
        hears_of_a_cancel(completes_first);
    }
    passes_on_errors();
    wakes_a_waiting_thread();
    return check_finish();
}
