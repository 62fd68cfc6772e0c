// The offset of a column in a sorted row that holds it.
FUNCTION int find_column(GLOBAL const index_t *columns, int length, int column) {
    int low = 0;
    for (int step; (step = length / 2) > 0; length -= step)
        if (columns[low + step] <= column) low += step;
    return low;
}
