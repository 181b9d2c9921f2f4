/* Checks for the C test programs. A check that fails names its line and rank, and ends the job. */
#ifndef WEFT_CHECK_H
#define WEFT_CHECK_H

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, "%s", #condition))

/* Compares two integers, and prints both if they differ. */
#define CHECK_EQ(actual, expected) \
    check_equal(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(expected))

/* For a call that should return an error of this class. */
#define CHECK_CLASS(call, expected) check_equal(__FILE__, __LINE__, #call, check_class(call), (expected))

#define CHECK_OK(call) CHECK_CLASS(call, MPI_SUCCESS)

__attribute__((noreturn, format(printf, 3, 4), unused)) static void check_failed(
    const char *file, int line, const char *format, ...)
{
    const char *rank = getenv("WEFT_RANK");
    va_list arguments;
    fprintf(stderr, "%s:%d: rank %s: check failed: ", file, line, rank ? rank : "0");
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(1);
}

static inline void check_equal(const char *file, int line, const char *text, long long actual, long long expected)
{
    if (actual != expected)
        check_failed(file, line, "%s is %lld, not %lld", text, actual, expected);
}

static inline int check_class(int code)
{
    int error_class = code;
    if (code != MPI_SUCCESS)
        MPI_Error_class(code, &error_class);
    return error_class;
}

/* How many rounds to run: fewer in the emulated machine of ci/rdma-rig, which is some twenty times slower. */
static inline int effort(int usual, int emulated)
{
    return getenv("RDMA_RIG") ? emulated : usual;
}

/* Initialises MPI, and gives the rank and size in MPI_COMM_WORLD. */
static inline void check_start(int *rank, int *size)
{
    CHECK_OK(MPI_Init(NULL, NULL));
    CHECK_OK(MPI_Comm_rank(MPI_COMM_WORLD, rank));
    CHECK_OK(MPI_Comm_size(MPI_COMM_WORLD, size));
}

/* Finalizes MPI, prints "ok" from rank 0, and gives what main should return. */
static inline int check_finish(void)
{
    int rank;
    CHECK_OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    CHECK_OK(MPI_Finalize());
    if (rank == 0)
        puts("ok");
    return 0;
}

#endif
