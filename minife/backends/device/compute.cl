// STC: one thread computes one element.

// A coefficient is one number, or, where `varies`, one for each cell by its number in the mesh.
#define COEFFICIENT_PARAMETERS \
    real k, int k_varies, GLOBAL const real *RESTRICT ks, real q, int q_varies, GLOBAL const real *RESTRICT qs
#define COEFFICIENTS k, k_varies, ks, q, q_varies, qs

FUNCTION void gather_inputs(const Cell cell, GLOBAL const int *number, GLOBAL const real *points,
                            COEFFICIENT_PARAMETERS, real *inputs) {
    gather_corners(cell, points, inputs);
    inputs[24] = k_varies ? ks[*number] : k;
    inputs[25] = q_varies ? qs[*number] : q;
}

FUNCTION void compute(const Cell cell, GLOBAL const int *number, GLOBAL const real *points, COEFFICIENT_PARAMETERS,
                      real *results) {
    real inputs[26];
    gather_inputs(cell, number, points, COEFFICIENTS, inputs);
    hex8_element(inputs, results);
}

// The body runs once for each of `count` items of work: one to a group, or pulled from a queue by resident groups.
#if PERSISTENT
FUNCTION int pull(GLOBAL int *queue, LOCAL_POINTER int *ticket) {
    BARRIER;
    if (LOCAL_ID == 0) *ticket = atomic_add_int(queue, 1);
    BARRIER;
    return *ticket;
}
#define FOR_EACH(item, count, queue) \
    LOCAL int ticket;                \
    for (int item; (count) > 0 && (item = pull(queue, &ticket)) < (count);)
#else
#define FOR_EACH(item, count, queue) \
    const int item = GROUP_ID;       \
    if (item < (count))
#endif
