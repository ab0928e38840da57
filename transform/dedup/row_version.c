#include "transform/dedup/row_version.h"
#include "csv/split.h"
#include <assert.h>

sl_text sl_version_get_latest(const sl_version *version) {
    return sl_make_text(sl_version_get_text(version).data + version->header->text_len, version->header->latest_len);
}

static uint32_t consume_uint32(const char **cursor) {
    uint32_t number = 0;
    memcpy(&number, *cursor, sizeof number);
    *cursor += sizeof number;
    return number;
}

static sl_text consume_text(const char **cursor) {
    const uint32_t len = consume_uint32(cursor);
    *cursor += len;
    return sl_make_text(*cursor - len, len);
}

static const char *seek_field(const sl_version *version, size_t field_index) {
    const char *cursor = sl_version_get_text(version).data + version->header->text_len + version->header->latest_len;
    while (field_index--) consume_text(&cursor);
    return cursor;
}

sl_text sl_version_get_field(const sl_version *version, size_t field_index) {
    const char *cursor = seek_field(version, field_index);
    return consume_text(&cursor);
}

const char *sl_version_get_findings(const sl_deduplicator *dedup, const sl_version *version) {
    return seek_field(version, version->header->status == SL_ROW_VALID
                                   ? sl_get_order_field(dedup->plan) + sl_needs_second_sort(dedup)
                                   : 0);
}

static const char *get_findings_end(const sl_version *version) {
    return version->end - sl_get_group_suffix_length(version->header) -
           (version->header->has_findings && version->header->keyless ? sizeof(sl_digest) : 0);
}

sl_text sl_version_get_finding_bytes(const sl_deduplicator *dedup, const sl_version *version) {
    const char *start = sl_version_get_findings(dedup, version);
    return sl_make_text(start, (size_t)(get_findings_end(version) - start));
}

sl_digest sl_version_get_digest(const sl_version *version) {
    if (!version->header->has_findings)
        return sl_compute_digest(sl_version_get_text(version).data, version->header->text_len);
    sl_digest digest;
    memcpy(&digest, get_findings_end(version), sizeof digest);
    return digest;
}

bool sl_version_read_finding(const sl_version *version, const char **cursor, sl_row_finding *finding) {
    assert(*cursor <= get_findings_end(version));
    if (*cursor == get_findings_end(version)) return false;
    finding->cause_id = consume_uint32(cursor);
    finding->value = consume_text(cursor);
    finding->detail = consume_text(cursor);
    return true;
}

int sl_compare_latest(const sl_deduplicator *dedup, const sl_version *a, const sl_version *b) {
    const uint32_t age_a = dedup->inputs[a->header->input_index].scan->snapshot_age,
                   age_b = dedup->inputs[b->header->input_index].scan->snapshot_age;
    const int age_order = (age_a < age_b) - (age_a > age_b);
    if (age_order && !dedup->history) return age_order;
    const int order = a->header->latest_unknown || b->header->latest_unknown
                          ? 0
                          : sl_text_compare(sl_version_get_latest(a), sl_version_get_latest(b));
    return order ? order : age_order;
}

sl_text sl_version_join_cells(const sl_version *version, sl_column_indexes output_indexes, sl_arena *arena) {
    char *const start = sl_arena_alloc_bytes(arena, output_indexes.count * ((size_t)version->header->text_len + 1));
    char *out = start;
    for (size_t i = 0; i < output_indexes.count; i++) {
        const char *cursor = sl_version_get_text(version).data;
        for (size_t skipped = 0; skipped < output_indexes.items[i]; skipped++) sl_csv_consume_cell(&cursor);
        const sl_text cell = sl_csv_consume_cell(&cursor);
        const uint32_t quoted = cell.len && cell.data[0] == '"';
        if (i) *out++ = '|';
        for (uint32_t byte = quoted; byte + quoted < cell.len; byte += cell.data[byte] == '"' ? 2 : 1)
            *out++ = cell.data[byte];
        while (out > start && out[-1] == ' ') out--; /* a char column's padding */
    }
    sl_arena_truncate(arena, out);
    return sl_make_text(start, (size_t)(out - start));
}

size_t sl_find_first_difference(const sl_version *a, const sl_version *b) {
    size_t column_index = 0;
    for (const char *in_a = sl_version_get_text(a).data, *in_b = sl_version_get_text(b).data;
         sl_text_equal(sl_csv_consume_cell(&in_a), sl_csv_consume_cell(&in_b)) && in_a[-1] != '\n';)
        column_index++;
    return column_index;
}
