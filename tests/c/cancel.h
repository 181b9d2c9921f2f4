#ifndef CANCEL_H
#define CANCEL_H

#include "messages.h"

/* Tries to cancel a request, completes it, and tells whether it was cancelled. */
static inline bool cancels(MPI_Request *request)
{
    MPI_Status status;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    return was_cancelled(&status);
}

#endif
