// Shared by the planning and assembly kernels.

typedef struct __attribute__((aligned(16))) { int corner[8]; } Cell;

// PATCH consecutive cells of the plan's order, and the rows that they touch.
typedef struct __attribute__((aligned(16))) {
    uint first_row;  // in row_nodes and row_slots
    int rows;
    int slots;       // accumulators for those rows: in each, the load and then the entries
    int rounds;      // the most cells that have one node at the same corner
} Patch;

// A corner's place is its row's first slot, then a byte for the round in which it adds.
#define ROUND_BITS 8
#define NEVER 255u

FUNCTION void gather_corners(const Cell cell, GLOBAL const real *points, real *coordinates) {
#pragma unroll
    for (int i = 0; i < 8; i++) {
        GLOBAL const real *point = points + 3 * (i64)cell.corner[i];
        coordinates[3 * i] = point[0];
        coordinates[3 * i + 1] = point[1];
        coordinates[3 * i + 2] = point[2];
    }
}
