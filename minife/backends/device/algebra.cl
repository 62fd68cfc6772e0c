// The product with a `Packed` matrix of `number`s, prefix sums, and a sort.

#define PACKED_PARAMETERS                                                                                 \
    int has_remainder, int band_count, GLOBAL const int *RESTRICT distances, i64 stride,                  \
        GLOBAL const number *RESTRICT bands, GLOBAL const unsigned char *RESTRICT order,                  \
        GLOBAL const i64 *RESTRICT starts, GLOBAL const int *RESTRICT columns, GLOBAL const number *RESTRICT values
#define ROW_AT(place) ((place) / WINDOW * WINDOW + order[place])

#if GROUP == 1
#define STRETCH 4096  // rows whose sums stay in the cache while the bands pass
#define BOTH_SIDES(entries, distance) (entries[row] * x[row + distance] + entries[row - distance] * x[row - distance])

KERNEL void multiply(i64 count, SUM_PARAMETERS, PACKED_PARAMETERS, GLOBAL const number *RESTRICT x,
                     GLOBAL number *RESTRICT y) {
    real dot = 0;
    for (i64 first = RUN_START(count, GROUP_ID), end = RUN_START(count, GROUP_ID + 1); first < end; first += STRETCH) {
        const i64 last = min(first + STRETCH, end);
        if (band_count) VECTORISED for (i64 row = first; row < last; row++) y[row] = bands[row] * x[row];
        else for (i64 row = first; row < last; row++) y[row] = 0;
        for (int band = band_count - 1; band > 0; band--) {
            GLOBAL const number *a = bands + band * stride;
            const i64 to_a = distances[band];
            if (band >= 3 && first >= to_a && last + to_a <= count) {  // three at once keep more reads in flight
                GLOBAL const number *b = a - stride, *c = b - stride;
                const i64 to_b = distances[band - 1], to_c = distances[band - 2];
                VECTORISED for (i64 row = first; row < last; row++)
                    y[row] += BOTH_SIDES(a, to_a) + BOTH_SIDES(b, to_b) + BOTH_SIDES(c, to_c);
                band -= 2;
                continue;
            }
            VECTORISED for (i64 row = first; row < min(last, count - to_a); row++) y[row] += a[row] * x[row + to_a];
            VECTORISED for (i64 row = max(first, to_a); row < last; row++) y[row] += a[row - to_a] * x[row - to_a];
        }
        for (i64 place = first; has_remainder && place < last; place += LANES) {
            number totals[LANES] = {0};
            for (i64 entry = starts[place / LANES]; entry < starts[place / LANES + 1]; entry += LANES) {
#pragma unroll
                for (int lane = 0; lane < LANES; lane++) totals[lane] += values[entry + lane] * x[(uint)columns[entry + lane]];
            }
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) y[ROW_AT(place + lane)] += totals[lane];
        }
        if (band_count) VECTORISED for (i64 row = first; row < last; row++) dot += (real)y[row] * x[row];
    }
    if (band_count) leave_part(dot, 0, parts, posted, slot);
}
#else
KERNEL void GROUP_SIZE(GROUP, 2048 / GROUP)
    multiply(i64 count, SUM_PARAMETERS, PACKED_PARAMETERS, GLOBAL const number *RESTRICT x, GLOBAL number *RESTRICT y) {
    LOCAL real terms[GROUP + 1];
    real dot = 0;
    FOR_ROWS(place, count) {
        const i64 row = has_remainder ? ROW_AT(place) : place;
        const number own = band_count ? x[row] : 0;
        const int below = (int)row, above = (int)(count - 1 - row);  // how far the matrix reaches on either side
        number total = band_count ? bands[row] * own : 0;
#pragma unroll 2
        for (int band = 1; band < band_count; band++) {
            const int distance = distances[band], down = min(distance, below);
            GLOBAL const number *entries = bands + band * stride + row;
            const number lower = entries[-down] * x[row - down];
            total += entries[0] * x[row + min(distance, above)] + (down == distance ? lower : 0);
        }
        if (has_remainder) {
            const i64 end = starts[place / WARP + 1];
#pragma unroll 4
            for (i64 entry = starts[place / WARP] + place % WARP; entry < end; entry += WARP)
                total += values[entry] * x[columns[entry]];
        }
        y[row] = total;
        dot += (real)total * own;
    }
    if (band_count) leave_part(dot, terms, parts, posted, slot);
}
#endif

// Prefix sums in two passes. Each thread has a chunk of `length` counts.
KERNEL void add_up_chunks(i64 chunks, i64 length, i64 size, GLOBAL const int *counts, GLOBAL i64 *totals) {
    if (GLOBAL_ID >= chunks) return;
    i64 total = 0;
    for (i64 n = GLOBAL_ID * length; n < min(size, (GLOBAL_ID + 1) * length); n++) total += counts[n];
    totals[GLOBAL_ID] = total;
}

KERNEL void write_prefix_sums(i64 chunks, i64 length, i64 size, GLOBAL const int *RESTRICT counts,
                              GLOBAL const i64 *RESTRICT totals, GLOBAL i64 *RESTRICT sums) {
    if (GLOBAL_ID >= chunks) return;
    i64 total = 0;
    for (i64 chunk = 0; chunk < GLOBAL_ID; chunk++) total += totals[chunk];
    if (GLOBAL_ID == 0) sums[0] = 0;
    for (i64 n = GLOBAL_ID * length; n < min(size, (GLOBAL_ID + 1) * length); n++) sums[n + 1] = total += counts[n];
}

// One pass of a stable merge sort, which joins pairs of sorted runs of `width` keys. A key's new place is its old
// one in its own run plus the number that go before it in the other.
KERNEL void merge_runs(i64 count, i64 width, GLOBAL const u64 *keys, GLOBAL const int *order, GLOBAL u64 *merged_keys,
                       GLOBAL int *merged_order) {
    const i64 n = GLOBAL_ID;
    if (n >= count) return;
    const i64 pair = n & -2 * width, is_second = n & width, other = pair + width - is_second;
    i64 low = other, high = min(other + width, count);
    while (low < high) {
        const i64 middle = (low + high) / 2;
        if (is_second ? keys[middle] <= keys[n] : keys[middle] < keys[n]) low = middle + 1;
        else high = middle;
    }
    merged_keys[n - is_second + low - other] = keys[n];
    merged_order[n - is_second + low - other] = width == 1 ? (int)n : order[n];
}
