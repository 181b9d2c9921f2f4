/* Buffered sends are local, fit the space that the standard promises, and give it back.
 * ranks: 2 */
#include "messages.h"

static int buffered_send(int bytes, Layout layout, int seed)
{
    Buffer buffer = outgoing(bytes, layout, seed);
    int code = MPI_Bsend(DATA(buffer), 1, 0, WORLD);
    release(&buffer);
    return check_class(code);
}

/* The space starts at an odd address, between guards. */
static Buffer attach(int messages, int bytes)
{
    int packed;
    MPI_Pack_size(bytes, MPI_BYTE, WORLD, &packed);
    Buffer space = incoming(messages * (packed + MPI_BSEND_OVERHEAD), DENSE);
    CHECK_OK(MPI_Buffer_attach(space.data, space.count));
    return space;
}

static void detach(Buffer *space)
{
    void *address;
    int bytes;
    CHECK_OK(MPI_Buffer_detach(&address, &bytes));
    CHECK(address == space->data && bytes == space->count);
    memset(space->data, BLANK, space->bytes);
    CHECK(is_blank(space));
    release(space);
}

/* The sender stays `messages` ahead of the receiver's acknowledgements, so the space wraps around. */
static void exact_space_is_reused(int messages, int bytes, int rounds)
{
    if (rank == 1) {
        for (int i = 0; i < rounds; i++) {
            CHECK(next_is(bytes, i, 0, 0, WORLD));
            if (i + messages < rounds)
                send_pattern(0, 0, 0, 0, WORLD);
        }
        return;
    }
    Buffer space = attach(messages, bytes);
    for (int i = 0; i < rounds; i++) {
        if (i >= messages)
            CHECK(next_is(0, 0, 1, 0, WORLD));
        CHECK_OK(buffered_send(bytes, i % LAYOUTS, i));
    }
    detach(&space);
}

static void overflow_sends_nothing(void)
{
    if (rank == 1) {
        CHECK(next_is(LARGE, 3, 0, 0, WORLD));
        return;
    }
    CHECK(buffered_send(LARGE, DENSE, 1) == MPI_ERR_BUFFER);
    Buffer space = attach(1, LARGE);
    char second[MPI_BSEND_OVERHEAD];
    CHECK_CLASS(MPI_Buffer_attach(second, sizeof second), MPI_ERR_BUFFER);
    CHECK(buffered_send(2 * LARGE, DENSE, 2) == MPI_ERR_BUFFER);
    CHECK_OK(buffered_send(LARGE, DENSE, 3));
    detach(&space);
}

static void flush_frees_the_space(bool blocking)
{
    enum { ROUNDS = 4 };
    if (rank == 1) {
        for (int i = 0; i < ROUNDS; i++)
            CHECK(next_is(LARGE, i, 0, 0, WORLD));
        return;
    }
    Buffer space = attach(1, LARGE);
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Request request = MPI_REQUEST_NULL;
        CHECK_OK(buffered_send(LARGE, DENSE, i));
        CHECK((blocking ? MPI_Buffer_flush() : MPI_Buffer_iflush(&request)) == MPI_SUCCESS);
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    detach(&space);
}

static void automatic_space_needs_no_receiver(void)
{
    enum { SENDS = 4 * COUNT_OF(TYPICAL_SIZES) };
    if (rank == 1) {
        await_signal("sent");
        for (int i = 0; i < SENDS; i++)
            CHECK(next_is(TYPICAL_SIZES[i / 4], i, 0, 0, WORLD));
        return;
    }
    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    for (int i = 0; i < SENDS; i++)
        CHECK_OK(buffered_send(TYPICAL_SIZES[i / 4], i % LAYOUTS, i));
    give_signal("sent");
    void *address;
    MPI_Count bytes;
    CHECK(MPI_Buffer_detach_c(&address, &bytes) == MPI_SUCCESS && address == MPI_BUFFER_AUTOMATIC);
}

static void finalize_delivers_what_is_buffered(void)
{
    if (rank == 1) {
        await_signal("finalizing");
        CHECK(next_is(LARGE, 1, 0, 0, WORLD));
        return;
    }
    static char space[LARGE + MPI_BSEND_OVERHEAD];
    CHECK_OK(MPI_Buffer_attach_c(space, sizeof space));
    Buffer buffer = outgoing(LARGE, STRIDED, 1);
    MPI_Request request;
    CHECK_OK(MPI_Ibsend(DATA(buffer), 1, 0, WORLD, &request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    release(&buffer);
    give_signal("finalizing");
}

int main(void)
{
    check_start(&rank, &size);
    return_errors();
    for (int i = 0; i < COUNT_OF(TYPICAL_SIZES); i++) {
        int bytes = TYPICAL_SIZES[i], rounds = bytes == LARGE ? 12 : 200;
        exact_space_is_reused(1, bytes, rounds);
        exact_space_is_reused(3, bytes, rounds);
    }
    overflow_sends_nothing();
    flush_frees_the_space(true);
    flush_frees_the_space(false);
    automatic_space_needs_no_receiver();
    finalize_delivers_what_is_buffered();
    return check_finish();
}
