// Starting and ending, threads, time, memory, and handles as integers.
// emulated: no, since the transport hardly matters to it
// ranks: 1 2
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static void expect_phase(int initialized, int finalized)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int flag, major, minor, length;
    CHECK_OK(MPI_Initialized(&flag));
    CHECK_EQ(flag, initialized);
    CHECK_OK(MPI_Finalized(&flag));
    CHECK_EQ(flag, finalized);
    CHECK_OK(MPI_Get_version(&major, &minor));
    CHECK(major == MPI_VERSION && minor == MPI_SUBVERSION);
    CHECK_OK(MPI_Abi_get_version(&major, &minor));
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
    CHECK_OK(MPI_Get_library_version(text, &length));
    CHECK(strncmp(text, "Weft ", 5) == 0 && length == (int)strlen(text));
}

static void *ask_if_main(void *flag)
{
    CHECK_OK(MPI_Is_thread_main(flag));
    return NULL;
}

static void threads(void)
{
    pthread_t thread;
    int flag, level;
    CHECK_OK(MPI_Query_thread(&level));
    CHECK_EQ(level, MPI_THREAD_SERIALIZED);
    CHECK_EQ(pthread_create(&thread, NULL, ask_if_main, &flag), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    CHECK(!flag);
    ask_if_main(&flag);
    CHECK(flag);
}

static void machine(void)
{
    char name[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME];
    double start = MPI_Wtime();
    MPI_Comm parent;
    int length;
    usleep(10000);
    CHECK(MPI_Wtime() - start >= 0.009 && MPI_Wtick() > 0);
    CHECK_OK(MPI_Get_processor_name(name, &length));
    CHECK_EQ(gethostname(host, sizeof host), 0);
    CHECK(strcmp(name, host) == 0 && length == (int)strlen(host));
    CHECK_OK(MPI_Comm_get_parent(&parent));
    CHECK(parent == MPI_COMM_NULL);
    CHECK_EQ(MPI_Aint_diff(MPI_Aint_add(40, -8), 2), 30);
}

static void memory(void)
{
    MPI_Info info;
    char *base;
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536"));
    CHECK_OK(MPI_Alloc_mem(100, info, &base));
    CHECK_EQ((uintptr_t)base % 65536, 0);
    memset(base, 1, 100);
    CHECK_CLASS(MPI_Free_mem(base + 1), MPI_ERR_BASE);
    CHECK_OK(MPI_Free_mem(base));
    CHECK_CLASS(MPI_Free_mem(base), MPI_ERR_BASE);
    CHECK_OK(MPI_Alloc_mem(0, MPI_INFO_NULL, &base));
    CHECK_OK(MPI_Free_mem(base));
    CHECK_CLASS(MPI_Alloc_mem(-1, info, &base), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Alloc_mem(INTPTR_MAX / 2, info, &base), MPI_ERR_NO_MEM);
    CHECK_OK(MPI_Info_free(&info));
}

static void as_integers(void)
{
    MPI_Fint fortran[MPI_F_STATUS_SIZE];
    MPI_Status status, back;
    MPI_Request request;
    MPI_Comm comm;
    int data[3] = {0, 0, 0}, received[3], count;
    CHECK_EQ(MPI_Comm_toint(MPI_COMM_WORLD), (intptr_t)MPI_COMM_WORLD);
    CHECK(MPI_Type_f2c(MPI_Type_c2f(MPI_DOUBLE)) == MPI_DOUBLE);
    CHECK(MPI_File_fromint(MPI_File_toint(MPI_FILE_NULL)) == MPI_FILE_NULL);
    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(comm)) == comm);
    CHECK_CLASS(MPI_Comm_size(MPI_Comm_f2c(-7), &count), MPI_ERR_COMM);

    CHECK_OK(MPI_Irecv(received, 3, MPI_INT, 0, 5, comm, &request));
    CHECK(MPI_Request_f2c(MPI_Request_c2f(request)) == request);
    CHECK_OK(MPI_Send(data, 3, MPI_INT, 0, 5, comm));
    status.MPI_ERROR = 77;
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK_OK(MPI_Status_c2f(&status, fortran));
    CHECK(fortran[MPI_F_SOURCE] == 0 && fortran[MPI_F_TAG] == 5 && fortran[MPI_F_ERROR] == 77);
    CHECK_OK(MPI_Status_f2c(fortran, &back));
    CHECK_OK(MPI_Get_count(&back, MPI_INT, &count));
    CHECK_EQ(count, 3);
    CHECK_CLASS(MPI_Status_c2f(MPI_STATUS_IGNORE, fortran), MPI_ERR_ARG);
    CHECK_OK(MPI_Comm_free(&comm));
}

int main(int argc, char **argv)
{
    int level;
    expect_phase(0, 0);
    CHECK_OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level));
    CHECK_EQ(level, MPI_THREAD_SERIALIZED);
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    expect_phase(1, 0);
    threads();
    machine();
    memory();
    as_integers();
    check_finish();
    expect_phase(1, 1);
    return 0;
}
