// smemda's fused kernel, and gmemda's two. They differ only in how element matrices reach `scatter`.

#if COLOURED || CHAINED
#define PATCH_NUMBER(item) schedule[first + (item)]
#elif SIGNALLED
// Each block of 8 × SPACING patches goes by position in its 2×2×2 Morton group, so that neighbours start SPACING
// apart and seldom wait. This is `schedule[turn]`, without the load.
#define SPACED(turn) ((turn) / (8 * SPACING) * (8 * SPACING) + (turn) % SPACING * 8 + (turn) / SPACING % 8)
#define PATCH_NUMBER(item) ((first + (item)) / (8 * SPACING) < spaced_blocks ? SPACED(first + (item)) : first + (item))
#else
#define PATCH_NUMBER(item) (first + (item))
#endif

#define WORK_PARAMETERS i64 count, int first, int spaced_blocks, GLOBAL const int *RESTRICT schedule, GLOBAL int *queue
#define STC_PARAMETERS                                                                     \
    i64 cell_count, GLOBAL const Cell *RESTRICT cells, GLOBAL const int *RESTRICT numbers, \
        GLOBAL const real *RESTRICT points, COEFFICIENT_PARAMETERS

// Lanes past the last cell repeat it, and never add.
#define PLACE_OF_LANE(number) min((i64)(number) * PATCH + cell_of_lane(LOCAL_ID), cell_count - 1)

#if FUSED
KERNEL void GROUP_SIZE(PATCH, RESIDENT) fused(WORK_PARAMETERS, STC_PARAMETERS, SMA_PARAMETERS SCRATCH_PARAMETER) {
    DECLARE_SCRATCH
    LOCAL Run table[TABLE];
    FOR_EACH(item, count, queue) {
        const int number = PATCH_NUMBER(item);
        const Patch patch = patches[number];
        real inputs[26], results[RESULTS];
        gather_inputs(cells[PLACE_OF_LANE(number)], numbers + PLACE_OF_LANE(number), points, COEFFICIENTS, inputs);
        prepare_to_scatter(number, patch, SMA_ARGUMENTS, scratch);
        hex8_element(inputs, results);
        scatter(number, patch, results, SMA_ARGUMENTS, scratch, table);
    }
}
#else
KERNEL void GROUP_SIZE(PATCH, RESIDENT) stc(WORK_PARAMETERS, STC_PARAMETERS, GLOBAL real *RESTRICT staged) {
    FOR_EACH(item, count, queue) {
        const i64 place = PLACE_OF_LANE(PATCH_NUMBER(item));
        real results[RESULTS];
        compute(cells[place], numbers + place, points, COEFFICIENTS, results);
#pragma unroll
        for (int v = 0; v < RESULTS; v++) staged[((i64)item * RESULTS + v) * PATCH + LOCAL_ID] = results[v];
    }
}

KERNEL void GROUP_SIZE(PATCH, RESIDENT)
    sma(WORK_PARAMETERS, GLOBAL const real *RESTRICT staged, SMA_PARAMETERS SCRATCH_PARAMETER) {
    DECLARE_SCRATCH
    LOCAL Run table[TABLE];
    FOR_EACH(item, count, queue) {
        const int number = PATCH_NUMBER(item);
        const Patch patch = patches[number];
        real results[RESULTS];
#pragma unroll
        for (int v = 0; v < RESULTS; v++) results[v] = staged[((i64)item * RESULTS + v) * PATCH + LOCAL_ID];
        prepare_to_scatter(number, patch, SMA_ARGUMENTS, scratch);
        scatter(number, patch, results, SMA_ARGUMENTS, scratch, table);
    }
}
#endif
