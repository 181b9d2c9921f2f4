/* Steady heat in a square plate, by Jacobi iteration on a 2-D grid of ranks.
 *
 *     mpicc -O2 examples/halo.c -o halo -lm
 *     mpiexec -n 4 ./halo [POINTS]
 *
 * The plate has POINTS x POINTS unknown temperatures, and its edges are held at those of a known
 * solution. Each rank owns a block of it, framed by a halo that mirrors its neighbours' borders.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_POINTS = 64, MAX_POINTS = 10000, STEPS_PER_RESIDUAL = 10, REPORT_EVERY = 3000 };
enum { NORTH, SOUTH, WEST, EAST, SIDES };

static const double TOLERANCE = 1e-6;

typedef struct {
    int points;                  /* along one side of the whole plate */
    int first_row, first_column; /* how many of the plate's lie before this block */
    int rows, columns;           /* without the halo */
    int neighbour[SIDES];        /* MPI_PROC_NULL at an edge of the plate */
    MPI_Datatype column_type;
} Block;

/* Rows and columns count from 1; the halo is at 0, and after the last. */
static size_t at(const Block *block, int row, int column)
{
    return (size_t)row * (block->columns + 2) + column;
}

/* Each point of this surface is the mean of its four neighbours, so the iteration must converge to it. */
static double exact(const Block *block, int row, int column)
{
    double x = (double)(block->first_column + column) / (block->points + 1);
    double y = (double)(block->first_row + row) / (block->points + 1);
    return x * x * x - 3 * x * y * y + 2 * y + 1;
}

/* The rows of the most nearly square grid that holds all ranks. */
static int grid_rows(int ranks)
{
    int rows = (int)sqrt(ranks);
    while (ranks % rows != 0)
        rows--;
    return rows;
}

/* Needs at least as many points as the grid has columns. */
static Block make_block(int points, int rank, int ranks)
{
    int down = grid_rows(ranks), across = ranks / down;
    int row = rank / across, column = rank % across;
    Block block = {
        .points = points, .first_row = points * row / down, .first_column = points * column / across};
    block.rows = points * (row + 1) / down - block.first_row;
    block.columns = points * (column + 1) / across - block.first_column;
    block.neighbour[NORTH] = row > 0 ? rank - across : MPI_PROC_NULL;
    block.neighbour[SOUTH] = row < down - 1 ? rank + across : MPI_PROC_NULL;
    block.neighbour[WEST] = column > 0 ? rank - 1 : MPI_PROC_NULL;
    block.neighbour[EAST] = column < across - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Type_vector(block.rows, 1, block.columns + 2, MPI_DOUBLE, &block.column_type);
    MPI_Type_commit(&block.column_type);
    return block;
}

/* A cold plate, but for its edges. */
static double *make_field(const Block *block)
{
    double *field = calloc(at(block, block->rows + 2, 0), sizeof *field);
    if (!field) {
        fprintf(stderr, "halo: out of memory; use fewer points or more hosts\n");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (int row = 0; row <= block->rows + 1; row++)
        for (int column = 0; column <= block->columns + 1; column++) {
            int y = block->first_row + row, x = block->first_column + column;
            if (y == 0 || x == 0 || y > block->points || x > block->points)
                field[at(block, row, column)] = exact(block, row, column);
        }
    return field;
}

static void exchange_halo(const Block *block, double *field)
{
    int rows = block->rows, columns = block->columns;
    const struct {
        size_t border, halo;
        int count;
        MPI_Datatype type;
    } sides[SIDES] = {
        [NORTH] = {at(block, 1, 1), at(block, 0, 1), columns, MPI_DOUBLE},
        [SOUTH] = {at(block, rows, 1), at(block, rows + 1, 1), columns, MPI_DOUBLE},
        [WEST] = {at(block, 1, 1), at(block, 1, 0), 1, block->column_type},
        [EAST] = {at(block, 1, columns), at(block, 1, columns + 1), 1, block->column_type},
    };
    MPI_Request requests[2 * SIDES];
    for (int side = 0; side < SIDES; side++) {
        MPI_Irecv(&field[sides[side].halo], sides[side].count, sides[side].type, block->neighbour[side], 0,
                  MPI_COMM_WORLD, &requests[side]);
        MPI_Isend(&field[sides[side].border], sides[side].count, sides[side].type, block->neighbour[side], 0,
                  MPI_COMM_WORLD, &requests[SIDES + side]);
    }
    MPI_Waitall(2 * SIDES, requests, MPI_STATUSES_IGNORE);
}

/* One Jacobi step. Returns the sum of the squared changes. */
static double relax(const Block *block, const double *field, double *next)
{
    double squares = 0;
    for (int row = 1; row <= block->rows; row++)
        for (int column = 1; column <= block->columns; column++) {
            size_t here = at(block, row, column);
            double above = field[at(block, row - 1, column)], below = field[at(block, row + 1, column)];
            next[here] = (above + below + field[here - 1] + field[here + 1]) / 4;
            squares += (next[here] - field[here]) * (next[here] - field[here]);
        }
    return squares;
}

/* The root mean square, over the whole plate, of values whose squares each rank has summed. */
static double plate_rms(const Block *block, double squares)
{
    MPI_Allreduce(MPI_IN_PLACE, &squares, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sqrt(squares) / block->points;
}

static double distance_from_exact(const Block *block, const double *field)
{
    double squares = 0;
    for (int row = 1; row <= block->rows; row++)
        for (int column = 1; column <= block->columns; column++)
            squares += pow(field[at(block, row, column)] - exact(block, row, column), 2);
    return plate_rms(block, squares);
}

/* Iterates until the residual promises an error within TOLERANCE, and returns the true error. */
static double solve(const Block *block, int speaks)
{
    /* Each step removes at least this share of the error, which bounds both the error and the steps. */
    double gain = 1 - cos(acos(-1) / (block->points + 1));
    long max_steps = STEPS_PER_RESIDUAL + (long)(log(10 / TOLERANCE) / gain), step = 0;
    double *field = make_field(block), *next = make_field(block);
    double residual = INFINITY, start = MPI_Wtime();
    while (residual > TOLERANCE * gain / 2 && step < max_steps) {
        exchange_halo(block, field);
        double squares = relax(block, field, next), *old = field;
        field = next;
        next = old;
        if (++step % STEPS_PER_RESIDUAL == 0)
            residual = plate_rms(block, squares);
        if (speaks && step % REPORT_EVERY == 0)
            printf("  step %6ld  residual %.3e\n", step, residual);
    }
    if (speaks)
        printf("  step %6ld  residual %.3e  after %.3f s\n", step, residual, MPI_Wtime() - start);
    double error = distance_from_exact(block, field);
    free(field);
    free(next);
    return error;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    int down = grid_rows(ranks), across = ranks / down;
    char *rest = "";
    long points = argc > 1 ? strtol(argv[1], &rest, 10) : across > DEFAULT_POINTS ? across : DEFAULT_POINTS;
    if (argc > 2 || *rest || points < across || points > MAX_POINTS) {
        if (rank == 0)
            fprintf(stderr, "usage: halo [POINTS], where POINTS is from %d to %d\n", across, MAX_POINTS);
        MPI_Finalize();
        return rank == 0 ? 2 : 0;
    }

    if (rank == 0)
        printf("Heat in a plate of %ld x %ld points, on %d x %d ranks\n", points, points, down, across);
    Block block = make_block((int)points, rank, ranks);
    double error = solve(&block, rank == 0);
    int correct = error <= TOLERANCE;
    if (rank == 0)
        printf("Error against the exact solution: %.3e (%s)\n", error, correct ? "correct" : "WRONG");

    MPI_Type_free(&block.column_type);
    MPI_Finalize();
    return !correct;
}
