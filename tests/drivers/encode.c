/* Driver for tests/e2e/test_values.py. Usage: encode TYPE SIZE SCALE ZONE < cells, one per line.
 * Prints one line per cell: its CSV, binary and key encodings in hexadecimal, or "error" if it is invalid. */
#include <stdio.h>
#include <stdlib.h>

#include "types/vector_ops.h"

static void print_encodings(const sl_type *type, sl_text cell, const sl_time_zone *zone, sl_arena *arena) {
    sl_value value = {.text = cell};
    uint8_t state = SL_PRESENT;
    const sl_vector column = {.values = &value, .states = &state};
    sl_parse_options options = {.separator = SL_SEPARATOR_POINT, .order = SL_ORDER_MDY, .zone = zone};
    uint64_t rounded_count = 0;
    if (sl_column_parse_cells(type, column, 1, &options, arena, column) ||
        sl_column_apply_typmod(type, column, 1, arena, &rounded_count)) {
        puts("error");
        return;
    }
    for (sl_row_format format = SL_ROW_CSV; format <= SL_ROW_KEY; format++) {
        sl_text row;
        sl_encode_rows(format, type, &column, 1, 1, nullptr, arena, &row);
        for (size_t i = 0; i < row.len; i++) printf("%02x", (uint8_t)row.data[i]);
        putchar(format == SL_ROW_KEY ? '\n' : ' ');
    }
}

int main(int argc, char **argv) {
    if (argc != 5) return 2;
    const sl_type type = {sl_find_type(argv[1]),
                          (int32_t)strtol(argv[2], nullptr, 10),
                          (int32_t)strtol(argv[3], nullptr, 10),
                          SL_NO_VARIANT,
                          nullptr,
                          nullptr};
    sl_error err = {};
    sl_time_zone *zone = sl_zone_open(argv[4], &err);
    if (!zone) return 1;
    sl_arena arena = {};
    char *line = nullptr;
    size_t capacity = 0;
    for (ssize_t len; (len = getline(&line, &capacity, stdin)) > 0; sl_arena_reset(&arena))
        print_encodings(&type, sl_make_text(line, (size_t)len - 1), zone, &arena);
    free(line);
    sl_arena_free(&arena);
    sl_zone_free(zone);
    return 0;
}
