/* MPI_Init after MPI_Finalize starts afresh, refuses old handles, and piles nothing up.
 * ranks: 1 3
 * emulated: no, it opens the devices again and again */
#include "sessions.h"
#include "descriptors.h"
#include <malloc.h>
#include <pthread.h>
#include <string.h>

static struct handles {
    MPI_Comm comm;
    MPI_Group group;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request plain, persistent;
    MPI_Message message;
    int keyval;
    void *memory;
} old;

static void no_op(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
}

/* The program frees none of these but the memory, and that only in the next life. */
static struct handles make_handles(void)
{
    struct handles made;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &made.comm));
    CHECK_OK(MPI_Comm_group(made.comm, &made.group));
    CHECK_OK(MPI_Type_contiguous(2, MPI_INT, &made.type));
    CHECK_OK(MPI_Op_create(no_op, 1, &made.op));
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, 0, 1, made.comm, &made.plain));
    CHECK_OK(MPI_Recv_init(NULL, 0, MPI_INT, 0, 1, made.comm, &made.persistent));
    CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF));
    CHECK_OK(MPI_Mprobe(0, 0, MPI_COMM_SELF, &made.message, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &made.keyval, NULL));
    CHECK_OK(MPI_Alloc_mem(100, MPI_INFO_NULL, &made.memory));
    strcpy(made.memory, "kept");
    return made;
}

static void refuse_old_handles(void)
{
    int number;
    CHECK_CLASS(MPI_Comm_size(old.comm, &number), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Group_size(old.group, &number), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Type_size(old.type, &number), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Op_commutative(old.op, &number), MPI_ERR_OP);
    CHECK_CLASS(MPI_Test(&old.plain, &number, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Start(&old.persistent), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Mrecv(NULL, 0, MPI_INT, &old.message, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Comm_set_attr(MPI_COMM_WORLD, old.keyval, NULL), MPI_ERR_KEYVAL);
    CHECK(!strcmp(old.memory, "kept"));
    CHECK_OK(MPI_Free_mem(old.memory));
}

static void *live(void *life)
{
    int number = *(int *)life, wanted = number % 2 ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, found;
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Errhandler handler;
    CHECK_OK(MPI_Init_thread(NULL, NULL, wanted, &found));
    check_world_model(1, 0);
    CHECK_OK(MPI_Query_thread(&found));
    CHECK_EQ(found, wanted);
    CHECK_OK(MPI_Is_thread_main(&found));
    CHECK(found);
    CHECK_OK(MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler));
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    CHECK_OK(MPI_Comm_set_errhandler(number % 2 ? MPI_COMM_WORLD : MPI_COMM_SELF, MPI_ERRORS_RETURN));
    CHECK_CLASS(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Comm_get_name(MPI_COMM_WORLD, name, &found));
    CHECK(!strcmp(name, "MPI_COMM_WORLD"));
    CHECK_OK(MPI_Comm_set_name(MPI_COMM_WORLD, "renamed"));
    CHECK_OK(MPI_Type_get_name(MPI_INT, name, &found));
    CHECK(!strcmp(name, "MPI_INT"));
    CHECK_OK(MPI_Type_set_name(MPI_INT, "renamed"));
    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));

    struct handles made = make_handles();
    if (number > 0)
        refuse_old_handles();
    old = made;
    talk(MPI_COMM_WORLD, number);
    CHECK_OK(MPI_Finalize());
    check_world_model(1, 1);
    return NULL;
}

static int count_shared_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    int count = 0;
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "weft-") && strstr(line, "(deleted)");
    fclose(maps);
    return count;
}

int main(void)
{
    int has_network = getenv("WEFT_TRANSPORT") || getenv("WEFT_VIRTUAL_HOSTS");
    int life = 0, lives = has_network ? 12 : 100;
    pthread_t thread;
    live(&life);
    life++;
    CHECK(!pthread_create(&thread, NULL, live, &life) && !pthread_join(thread, NULL));
    while (++life < 6)
        live(&life);
    int descriptors = open_descriptors(), mappings = count_shared_mappings();
    long heap = mallinfo2().uordblks;
    for (; life < lives; life++)
        live(&life);
    CHECK_EQ(open_descriptors(), descriptors);
    CHECK_EQ(count_shared_mappings(), mappings);
    CHECK((long)mallinfo2().uordblks - heap < 64 << 10);
    return say_ok();
}
