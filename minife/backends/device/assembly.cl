// A group assembles a patch. It sums the patch's contributions to each row in local memory, then adds
// whole rows to the matrix: about half the additions of a scatter by element, at consecutive addresses.

#define WARP 32
#define WARPS ((PATCH + WARP - 1) / WARP)
#define ROWS_IN_FLIGHT 4

#if ATOMIC
#define add_to(target, value) atomic_add_real(target, value)
#else  // patches that run together have one colour, so they share no row
#define add_to(target, value) (*(target) += (value))
#endif

#if COLOURED
#define PATCH_NUMBER(item) schedule[first + (item)]
#else
#define PATCH_NUMBER(item) (first + (item))
#endif

typedef struct __attribute__((aligned(16))) {
    i64 start;
    uint slot;
    int length;
} Row;

#define WORK_PARAMETERS i64 count, int first, GLOBAL const int *RESTRICT schedule, GLOBAL int *queue
#define STC_PARAMETERS                                                              \
    i64 cell_count, GLOBAL const Cell *RESTRICT cells, GLOBAL const int *RESTRICT numbers, \
        GLOBAL const real *RESTRICT points, COEFFICIENT_PARAMETERS
#define SMA_PARAMETERS                                                                                            \
    uint capacity, GLOBAL const Patch *RESTRICT patches, GLOBAL const int *RESTRICT row_nodes,                    \
        GLOBAL const int *RESTRICT row_slots, GLOBAL const uint *RESTRICT places,                                 \
        GLOBAL const uint *RESTRICT offsets, GLOBAL const index_t *RESTRICT indptr, GLOBAL real *RESTRICT values, \
        GLOBAL real *RESTRICT rhs
#define SMA_ARGUMENTS capacity, patches, row_nodes, row_slots, places, offsets, indptr, values, rhs

FUNCTION uint offset_of(const uint *words, int j) {
    const int per_word = 8 / OFFSET_WORDS, bits = 32 / per_word;
    return words[j / per_word] >> (j % per_word * bits) & (~0u >> (32 - bits));
}

// Slots are counted from the window's start, so those before it wrap and fail the same test as those after.
FUNCTION void accumulate_row(int i, uint slot, const uint *words, const real *results, uint capacity,
                             LOCAL_POINTER real *scratch) {
    uint targets[9];
    real sums[9];
#pragma unroll
    for (int j = 0; j < 9; j++) {  // all loads before any store, so that they overlap
        targets[j] = j < 8 ? slot + 1 + offset_of(words, j) : slot;
        sums[j] = results[j < 8 ? ENTRY(i, j) : FIRST_LOAD + i];
        if (targets[j] < capacity) sums[j] += scratch[targets[j]];
    }
#pragma unroll
    for (int j = 0; j < 9; j++)
        if (targets[j] < capacity) scratch[targets[j]] = sums[j];
}

FUNCTION real summed(const Row row, int k, uint capacity, LOCAL_POINTER const real *scratch) {
    return k < row.length && row.slot + k < capacity ? scratch[row.slot + k] : 0;
}

// A warp takes a row at a time.
FUNCTION void flush_rows(LOCAL_POINTER const Row *table, int rows, uint capacity, LOCAL_POINTER const real *scratch,
                         GLOBAL real *values) {
    const int lane = LOCAL_ID % WARP;
    for (int r = LOCAL_ID / WARP * ROWS_IN_FLIGHT; r < rows; r += WARPS * ROWS_IN_FLIGHT) {
        Row row[ROWS_IN_FLIGHT];
        real value[ROWS_IN_FLIGHT];
        int longest = 0;
#pragma unroll
        for (int n = 0; n < ROWS_IN_FLIGHT; n++) {
            row[n] = table[r + n];
            longest = max(longest, row[n].length);
        }
        for (int k = lane; k < longest; k += WARP) {
#pragma unroll
            for (int n = 0; n < ROWS_IN_FLIGHT; n++) value[n] = summed(row[n], k, capacity, scratch);
#pragma unroll
            for (int n = 0; n < ROWS_IN_FLIGHT; n++)
                if (value[n] != 0) add_to(values + row[n].start + k, value[n]);
        }
    }
}

// A patch whose rows need more than `capacity` slots takes several windows.
FUNCTION void scatter(int number, const real *results, SMA_PARAMETERS, LOCAL_POINTER Row *table,
                      LOCAL_POINTER real *scratch) {
    const int lane = LOCAL_ID;
    const Patch patch = patches[number];
    uint place[8], words[8 * OFFSET_WORDS];
#pragma unroll
    for (int i = 0; i < 8; i++) place[i] = places[((i64)number * 8 + i) * PATCH + lane];
#pragma unroll
    for (int w = 0; w < 8 * OFFSET_WORDS; w++) words[w] = offsets[((i64)number * 8 * OFFSET_WORDS + w) * PATCH + lane];

    for (uint window = 0; window < patch.slots; window += capacity) {
        for (uint slot = lane; slot < min(capacity, patch.slots - window); slot += PATCH) scratch[slot] = 0;
        BARRIER;
        // In one round, no two cells have the same node at corner i: no atomics, and a fixed order.
        for (uint round = 0; round < patch.rounds; round++) {
#define CORNER(i)                                                                                                \
    if ((place[i] & NEVER) == round)                                                                             \
        accumulate_row(i, (place[i] >> ROUND_BITS) - window, words + i * OFFSET_WORDS, results, capacity, scratch); \
    BARRIER;
            CORNER(0) CORNER(1) CORNER(2) CORNER(3) CORNER(4) CORNER(5) CORNER(6) CORNER(7)
        }
        for (int done = 0; done < patch.rows; done += PATCH) {
            Row row = {0, 0, 0};
            if (done + lane < patch.rows) {
                const int node = row_nodes[patch.first_row + done + lane];
                const uint slot = row_slots[patch.first_row + done + lane] - window;
                row.start = indptr[node];
                row.length = (int)(indptr[node + 1] - row.start);
                row.slot = slot + 1;
                if (slot < capacity) add_to(rhs + node, scratch[slot]);
            }
            table[lane] = row;
            BARRIER;
            flush_rows(table, min(PATCH, patch.rows - done), capacity, scratch, values);
            BARRIER;
        }
    }
}

// Lanes past the last cell repeat it, and never add.
#define COMPUTE(number, results)                                              \
    const i64 place = min((i64)(number) * PATCH + LOCAL_ID, cell_count - 1); \
    compute(cells[place], numbers + place, points, COEFFICIENTS, results)

#if FUSED
KERNEL void GROUP_SIZE(PATCH, RESIDENT) fused(WORK_PARAMETERS, STC_PARAMETERS, SMA_PARAMETERS SCRATCH_PARAMETER) {
    DECLARE_SCRATCH
    LOCAL Row table[PATCH];
    FOR_EACH(item, count, queue) {
        const int number = PATCH_NUMBER(item);
        real results[RESULTS];
        COMPUTE(number, results);
        scatter(number, results, SMA_ARGUMENTS, table, scratch);
    }
}
#else
KERNEL void GROUP_SIZE(PATCH, RESIDENT) stc(WORK_PARAMETERS, STC_PARAMETERS, GLOBAL real *RESTRICT staged) {
    FOR_EACH(item, count, queue) {
        real results[RESULTS];
        COMPUTE(PATCH_NUMBER(item), results);
#pragma unroll
        for (int v = 0; v < RESULTS; v++) staged[((i64)item * RESULTS + v) * PATCH + LOCAL_ID] = results[v];
    }
}

KERNEL void GROUP_SIZE(PATCH, RESIDENT)
    sma(WORK_PARAMETERS, GLOBAL const real *RESTRICT staged, SMA_PARAMETERS SCRATCH_PARAMETER) {
    DECLARE_SCRATCH
    LOCAL Row table[PATCH];
    FOR_EACH(item, count, queue) {
        real results[RESULTS];
#pragma unroll
        for (int v = 0; v < RESULTS; v++) results[v] = staged[((i64)item * RESULTS + v) * PATCH + LOCAL_ID];
        scatter(PATCH_NUMBER(item), results, SMA_ARGUMENTS, table, scratch);
    }
}
#endif
