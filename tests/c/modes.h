/* The four send modes, in each of their three forms. */
#ifndef MODES_H
#define MODES_H

#include <mpi.h>

typedef int Send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int Start(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

enum { STANDARD, SYNCHRONOUS, BUFFERED, READY, MODE_COUNT };

static const struct {
    Send *blocking;
    Start *nonblocking, *persistent;
} MODES[MODE_COUNT] = {
    [STANDARD] = {MPI_Send, MPI_Isend, MPI_Send_init},
    [SYNCHRONOUS] = {MPI_Ssend, MPI_Issend, MPI_Ssend_init},
    [BUFFERED] = {MPI_Bsend, MPI_Ibsend, MPI_Bsend_init},
    [READY] = {MPI_Rsend, MPI_Irsend, MPI_Rsend_init},
};

static inline void attach_automatic_buffer(void)
{
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
}

#endif
