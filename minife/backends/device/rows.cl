// Loops over rows, and sums over them.
//
// On a GPU neighbouring threads take neighbouring rows. On a CPU a group is one thread, which takes a long run of
// rows that the compiler can vectorise, and needs no barriers.
//
// A sum is left in parts, one from each group, in a slot of `parts`. The host adds them up, or a later kernel does.
// `posted` is a second copy that the host can read in place, where the device allows that.

#define SUM_PARAMETERS GLOBAL real *parts, GLOBAL real *posted, int slot

#if GROUP == 1
// Runs are whole multiples of RUN_STEP rows.
#define RUN_START(count, group) min((count), ((count) + RUN_STEP * GROUP_COUNT - 1) / (RUN_STEP * GROUP_COUNT) * RUN_STEP * (group))
#define FOR_ROWS(row, count) \
    VECTORISED for (i64 row = RUN_START(count, GROUP_ID), end = RUN_START(count, GROUP_ID + 1); row < end; row++)

FUNCTION real group_sum(real term, LOCAL_POINTER real *terms) { return term; }
#else
#define FOR_ROWS(row, count) for (i64 row = GLOBAL_ID; row < (count); row += (i64)GROUP * GROUP_COUNT)

// Every thread gets the sum. `terms` has room for GROUP + 1 values.
FUNCTION real group_sum(real term, LOCAL_POINTER real *terms) {
    terms[LOCAL_ID] = term;
    BARRIER;
    if (LOCAL_ID < 16) {
        real total = 0;
        for (int n = LOCAL_ID; n < GROUP; n += 16) total += terms[n];
        terms[LOCAL_ID] = total;
    }
    BARRIER;
    if (LOCAL_ID == 0) {
        real total = 0;
        for (int n = 0; n < 16; n++) total += terms[n];
        terms[GROUP] = total;
    }
    BARRIER;
    return terms[GROUP];
}
#endif

FUNCTION void leave_part(real term, LOCAL_POINTER real *terms, SUM_PARAMETERS) {
    const real part = group_sum(term, terms);
    if (LOCAL_ID == 0) parts[slot * SLOT_PARTS + GROUP_ID] = posted[slot * SLOT_PARTS + GROUP_ID] = part;
}

// `known` plus the `count` parts in a slot.
FUNCTION real total_of(int slot, int count, real known, GLOBAL const real *parts, LOCAL_POINTER real *terms) {
    real term = LOCAL_ID == 0 ? known : 0;
    for (int n = LOCAL_ID; n < count; n += GROUP) term += parts[slot * SLOT_PARTS + n];
    return group_sum(term, terms);
}

#define RATIO_PARAMETERS(x) int x##top_slot, int x##top_count, real x##top, int x##bottom_slot, int x##bottom_count, real x##bottom
#define DECLARE_RATIO(x)                                                               \
    x##top = total_of(x##top_slot, x##top_count, x##top, parts, terms);                \
    x##bottom = total_of(x##bottom_slot, x##bottom_count, x##bottom, parts, terms);    \
    const real x = x##bottom > 0 ? x##top / x##bottom : 0;
