#include "staging/file_order.h"

#include <stdlib.h>
#include <string.h>

#include "types/integer_format.h"

/* The bytes that end a stem precede all others. */
static int get_byte_rank(char byte) { return !byte ? 0 : byte == '/' ? 1 : byte == '.' ? 2 : 3 + (uint8_t)byte; }

/* Advances *pos past a run of digits, and returns them without leading zeros. */
static sl_text consume_number(const char **pos) {
    while (**pos == '0') ++*pos;
    const char *const start = *pos;
    while (sl_is_digit(**pos)) ++*pos;
    return sl_make_text(start, (size_t)(*pos - start));
}

static int compare_numbers(sl_text a, sl_text b) {
    return a.len != b.len ? (a.len < b.len ? -1 : 1) : memcmp(a.data, b.data, a.len);
}

int sl_compare_file_names(const char *a, const char *b) {
    int order = 0;
    for (const char *left = a, *right = b; !order && (*left || *right);) {
        if (sl_is_digit(*left) && sl_is_digit(*right))
            order = compare_numbers(consume_number(&left), consume_number(&right));
        else order = get_byte_rank(*left++) - get_byte_rank(*right++);
    }
    return order ? order : strcmp(a, b);
}

static int compare_entries(const void *left, const void *right) {
    const sl_manifest_entry *a = left;
    const sl_manifest_entry *b = right;
    if (a->run_number != b->run_number) return a->run_number < b->run_number ? -1 : 1;
    const int order = sl_compare_file_names(a->file, b->file);
    return order ? order : strcmp(a->source ? a->source : "", b->source ? b->source : "");
}

void sl_sort_manifest_entries(sl_staging *staging) {
    if (staging->entry_count) qsort(staging->entries, staging->entry_count, sizeof *staging->entries, compare_entries);
}
