// Boundary conditions and products on the CSR arrays.

#define CSR_PARAMETERS GLOBAL const index_t *indptr, GLOBAL const index_t *indices, GLOBAL real *values

KERNEL void add_entries(i64 count, CSR_PARAMETERS, GLOBAL const int *rows, GLOBAL const int *columns,
                        GLOBAL const real *additions) {
    const i64 n = GLOBAL_ID;
    if (n >= count) return;
    const i64 start = indptr[rows[n]];
    values[start + find_column(indices + start, (int)(indptr[rows[n] + 1] - start), columns[n])] += additions[n];
}

KERNEL void add_vector(i64 count, GLOBAL real *target, GLOBAL const real *additions) {
    if (GLOBAL_ID < count) target[GLOBAL_ID] += additions[GLOBAL_ID];
}

KERNEL void number_fixed(i64 count, GLOBAL const int *fixed, GLOBAL int *number_from_one) {
    if (GLOBAL_ID < count) number_from_one[fixed[GLOBAL_ID]] = (int)GLOBAL_ID + 1;
}

KERNEL void impose(i64 count, CSR_PARAMETERS, GLOBAL real *rhs, GLOBAL const int *number_from_one,
                   GLOBAL const real *diagonal, GLOBAL const real *lifted) {
    const i64 row = GLOBAL_ID;
    if (row >= count) return;
    const int own = number_from_one[row];
    for (i64 entry = indptr[row]; entry < indptr[row + 1]; entry++) {
        const int other = number_from_one[indices[entry]];
        if (own) {
            values[entry] = indices[entry] == row;
        } else if (other) {
            rhs[row] -= values[entry] * lifted[other - 1];
            values[entry] = 0;
        }
    }
    if (own) rhs[row] = diagonal[own - 1];
}

KERNEL void multiply_csr(i64 count, CSR_PARAMETERS, GLOBAL const real *x, GLOBAL real *product) {
    const i64 row = GLOBAL_ID;
    if (row >= count) return;
    real total = 0;
    for (i64 entry = indptr[row]; entry < indptr[row + 1]; entry++) total += values[entry] * x[indices[entry]];
    product[row] = total;
}
