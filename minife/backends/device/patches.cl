// For each patch: the rows that it touches, and where each corner adds its row of the element matrix.

// Whether no earlier cell of the patch touches the node.
FUNCTION bool leads(int place, int node, GLOBAL const i64 *starts, GLOBAL const int *incident) {
    for (i64 k = starts[node]; k < starts[node + 1]; k++)
        if (incident[k] < place && incident[k] / PATCH == place / PATCH) return false;
    return true;
}

KERNEL void count_led_rows(i64 count, GLOBAL const Cell *cells, GLOBAL const i64 *starts, GLOBAL const int *incident,
                           GLOBAL int *led) {
    const i64 place = GLOBAL_ID;
    if (place >= count) return;
    int rows = 0;
    for (int i = 0; i < 8; i++) rows += leads((int)place, cells[place].corner[i], starts, incident);
    led[place] = rows;
}

KERNEL void list_led_rows(i64 count, GLOBAL const Cell *cells, GLOBAL const i64 *starts, GLOBAL const int *incident,
                          GLOBAL const i64 *led_starts, GLOBAL const int *lengths, GLOBAL int *nodes,
                          GLOBAL int *widths) {
    const i64 place = GLOBAL_ID;
    if (place >= count) return;
    i64 row = led_starts[place];
    for (int i = 0; i < 8; i++) {
        const int node = cells[place].corner[i];
        if (!leads((int)place, node, starts, incident)) continue;
        nodes[row] = node;
        widths[row++] = (lengths[node] + 1) | 1;  // an odd stride spreads rows over the memory banks
    }
}

// One thread for each corner, laid out [patch][corner][lane] as the assembly kernel reads them.
KERNEL void place_corners(i64 count, i64 cell_count, GLOBAL const Cell *cells, GLOBAL const i64 *starts,
                          GLOBAL const int *incident, GLOBAL const i64 *led_starts, GLOBAL const int *nodes,
                          GLOBAL const int *widths, GLOBAL const index_t *indptr, GLOBAL const index_t *indices,
                          GLOBAL Patch *patches, GLOBAL int *row_nodes, GLOBAL int *row_slots, GLOBAL uint *places,
                          GLOBAL uint *offsets) {
    const i64 id = GLOBAL_ID;
    if (id >= count) return;
    const int patch = (int)(id / (8 * PATCH)), i = (int)(id / PATCH % 8), lane = (int)(id % PATCH);
    const i64 first_cell = (i64)patch * PATCH, place = first_cell + lane;
    GLOBAL uint *words = offsets + (id - lane) * OFFSET_WORDS + lane;
    if (place >= cell_count) {
        places[id] = NEVER;
        for (int w = 0; w < OFFSET_WORDS; w++) words[w * PATCH] = 0;
        return;
    }
    const int node = cells[place].corner[i];
    const i64 first_row = led_starts[first_cell];
    const int rows = (int)(led_starts[min(first_cell + PATCH, cell_count)] - first_row);
    int rank = 0, slot = 0, slots = 0;
    for (int r = 0; r < rows; r++) {
        const int before = nodes[first_row + r] < node, width = widths[first_row + r];
        rank += before;
        slot += before ? width : 0;
        slots += width;
    }
    if (leads((int)place, node, starts, incident)) {
        row_nodes[first_row + rank] = node;
        row_slots[first_row + rank] = slot;
    }
    if (i == 0 && lane == 0) {
        patches[patch].first_row = (uint)first_row;
        patches[patch].rows = rows;
        patches[patch].slots = slots;
    }

    int round = 0;
    for (i64 k = starts[node]; k < starts[node + 1]; k++)
        round += incident[k] >= first_cell && incident[k] < place && cells[incident[k]].corner[i] == node;
    places[id] = (uint)slot << ROUND_BITS | round;
    if (round > 0 || (i == 0 && lane == 0)) atomic_max_int(&patches[patch].rounds, round + 1);

    GLOBAL const index_t *columns = indices + indptr[node];
    const int length = (int)(indptr[node + 1] - indptr[node]), per_word = 8 / OFFSET_WORDS;
    for (int w = 0; w < OFFSET_WORDS; w++) {
        uint word = 0;
        for (int n = 0; n < per_word; n++)
            word |= (uint)find_column(columns, length, cells[place].corner[w * per_word + n]) << (n * 32 / per_word);
        words[w * PATCH] = word;
    }
}
