// CG's kernels. The matrix is symmetric bands, and a remainder in slices of SLICE rows stored column by column.
// `p` and each band begin with `margin` zeros, and `p` ends with as many.

#define SLICE 32

// Leaves the group's sum in sums[GROUP_ID], for the host to add up.
FUNCTION void sum_group(real value, LOCAL_POINTER real *terms, GLOBAL real *sums) {
    terms[LOCAL_ID] = value;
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
        sums[GROUP_ID] = total;
    }
}

KERNEL void sample_distances(i64 count, CSR_PARAMETERS, GLOBAL const int *sampled, int rows, GLOBAL int *distances) {
    const i64 n = GLOBAL_ID;
    if (n >= count) return;
    const int row = sampled[n / SAMPLED_ENTRIES];
    const i64 entry = indptr[row + 1] - 1 - n % SAMPLED_ENTRIES;
    distances[n] = entry >= indptr[row] && indices[entry] < rows ? (int)indices[entry] - row : 0;
}

FUNCTION int band_of(GLOBAL const short *band_at, int margin, i64 row, i64 column) {
    return band_at[min(column > row ? column - row : row - column, (i64)margin + 1)];
}

KERNEL void fill_bands(i64 count, CSR_PARAMETERS, GLOBAL const short *band_at, int margin, i64 stride,
                       GLOBAL real *bands, GLOBAL int *slice_sizes) {
    const i64 row = GLOBAL_ID;
    if (row >= count) return;
    int left = 0;
    for (i64 entry = indptr[row]; entry < indptr[row + 1] && indices[entry] < count; entry++) {
        const int band = band_of(band_at, margin, row, indices[entry]);
        if (band < 0) left += values[entry] != 0;
        else if (indices[entry] >= row) bands[band * stride + margin + row] = values[entry];
    }
    if (left) atomic_max_int(slice_sizes + row / SLICE, left * SLICE);
}

KERNEL void fill_rest(i64 count, CSR_PARAMETERS, GLOBAL const short *band_at, int margin,
                      GLOBAL const i64 *slice_starts, GLOBAL int *columns, GLOBAL real *rest) {
    const i64 row = GLOBAL_ID;
    if (row >= count) return;
    i64 place = slice_starts[row / SLICE] + row % SLICE;
    for (i64 entry = indptr[row]; entry < indptr[row + 1] && indices[entry] < count; entry++) {
        if (values[entry] == 0 || band_of(band_at, margin, row, indices[entry]) >= 0) continue;
        columns[place] = (int)indices[entry];
        rest[place] = values[entry];
        place += SLICE;
    }
}

KERNEL void multiply(i64 count, int band_count, GLOBAL const int *RESTRICT distances, int margin, i64 stride,
                     GLOBAL const real *RESTRICT bands, GLOBAL const i64 *RESTRICT slice_starts,
                     GLOBAL const int *RESTRICT columns, GLOBAL const real *RESTRICT rest,
                     GLOBAL const real *RESTRICT p, GLOBAL real *RESTRICT product, GLOBAL real *RESTRICT sums) {
    LOCAL real terms[GROUP];
    const i64 row = GLOBAL_ID, at = margin + row;
    real term = 0;
    if (row < count) {
        real total = bands[at] * p[at];
#pragma unroll 4
        for (int band = 1; band < band_count; band++) {
            const int distance = distances[band];
            GLOBAL const real *entries = bands + band * stride + at;
            total += entries[0] * p[at + distance] + entries[-distance] * p[at - distance];
        }
        const i64 end = slice_starts[row / SLICE + 1];
#pragma unroll 4
        for (i64 place = slice_starts[row / SLICE] + row % SLICE; place < end; place += SLICE)
            total += rest[place] * p[(i64)margin + columns[place]];
        product[row] = total;
        term = total * p[at];
    }
    sum_group(term, terms, sums);
}

KERNEL void update_residual(i64 count, real alpha, GLOBAL const real *product, GLOBAL real *r, GLOBAL real *sums) {
    LOCAL real terms[GROUP];
    const i64 row = GLOBAL_ID;
    real value = 0;
    if (row < count) r[row] = value = r[row] - alpha * product[row];
    sum_group(value * value, terms, sums);
}

// The same with Jacobi's z. The sums of r·z follow those of r·r.
KERNEL void update_scaled_residual(i64 count, real alpha, GLOBAL const real *product, GLOBAL real *r, int margin,
                                   GLOBAL const real *bands, GLOBAL real *z, GLOBAL real *sums) {
    LOCAL real terms[GROUP], other_terms[GROUP];
    const i64 row = GLOBAL_ID;
    real value = 0, scaled = 0;
    if (row < count) {
        r[row] = value = r[row] - alpha * product[row];
        z[row] = scaled = bands[margin + row] != 0 ? value / bands[margin + row] : 0;
    }
    sum_group(value * value, terms, sums);
    sum_group(value * scaled, other_terms, sums + GROUP_COUNT);
}

KERNEL void update_direction(i64 count, real alpha, real beta, GLOBAL const real *z, int margin, GLOBAL real *p,
                             GLOBAL real *x) {
    const i64 row = GLOBAL_ID;
    if (row >= count) return;
    const real old = p[margin + row];
    x[row] += alpha * old;
    p[margin + row] = z[row] + beta * old;
}

KERNEL void gather_border(i64 count, GLOBAL const int *border, int margin, GLOBAL const real *p, GLOBAL real *out) {
    if (GLOBAL_ID < count) out[GLOBAL_ID] = p[(i64)margin + border[GLOBAL_ID]];
}

KERNEL void add_ghost_columns(i64 count, CSR_PARAMETERS, GLOBAL const int *border, int rows, GLOBAL const real *ghosts,
                              int margin, GLOBAL const real *p, GLOBAL real *product, GLOBAL real *sums) {
    LOCAL real terms[GROUP];
    real term = 0;
    if (GLOBAL_ID < count) {
        const i64 row = border[GLOBAL_ID];
        real total = 0;
        // Ghosts are numbered last, and the diagonal ends the loop.
        for (i64 entry = indptr[row + 1] - 1; indices[entry] >= rows; entry--)
            total += values[entry] * ghosts[indices[entry] - rows];
        product[row] += total;
        term = total * p[margin + row];
    }
    sum_group(term, terms, sums);
}
