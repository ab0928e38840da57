#include "project/corrections.h"

static sl_digest combine_lines(sl_digest digest, sl_text text) {
    uint32_t start = 0;
    for (uint32_t i = 0; i < text.len; i++) {
        if (text.data[i] != '\n' && text.data[i] != '\r') continue;
        digest = sl_digest_combine(digest, text.data + start, i - start);
        i += text.data[i] == '\r' && i + 1 < text.len && text.data[i + 1] == '\n';
        start = i + 1;
    }
    return sl_digest_combine_string(sl_digest_combine(digest, text.len ? text.data + start : "", text.len - start),
                                    nullptr);
}

static sl_digest digest_group(const char *table, const char *column, sl_text value) {
    return combine_lines(sl_digest_combine_string(sl_digest_combine_string((sl_digest){}, table), column), value);
}

static sl_text get_map_key(const sl_digest *digest) { return sl_make_text((const char *)digest, sizeof *digest); }

static const sl_correction *find_exact(const sl_corrections *corrections, sl_digest group, sl_text key) {
    const sl_digest digest = combine_lines(group, key);
    const sl_record *record = sl_map_find(&corrections->index, get_map_key(&digest));
    size_t index = 0;
    if (record) memcpy(&index, sl_record_get_payload(record).data, sizeof index);
    return record ? &corrections->items[index] : nullptr;
}

const sl_correction *sl_corrections_add_to_index(sl_corrections *corrections, size_t index) {
    const sl_correction *correction = &corrections->items[index];
    const sl_text key = sl_text_from_cstr(correction->key);
    const sl_digest group =
        digest_group(correction->table->label, correction->column, sl_text_from_cstr(correction->value));
    const sl_digest digest = combine_lines(group, key);
    sl_map_add(&corrections->index, get_map_key(&group), SL_TEXT(""));
    if (sl_map_add(&corrections->index, get_map_key(&digest), sl_make_text((const char *)&index, sizeof index)))
        return nullptr;
    return find_exact(corrections, group, key);
}

bool sl_find_correction_group(const sl_corrections *corrections, const char *table, const char *column, sl_text value,
                              sl_correction_group *group) {
    if (!corrections->count) return false;
    group->digest = digest_group(table, column, value);
    return sl_map_find(&corrections->index, get_map_key(&group->digest)) != nullptr;
}

const sl_correction *sl_find_correction(const sl_corrections *corrections, sl_correction_group group, sl_text key) {
    const sl_correction *keyed = find_exact(corrections, group.digest, key);
    return keyed ? keyed : find_exact(corrections, group.digest, SL_TEXT(""));
}

const sl_correction *sl_find_accept_line(const sl_corrections *corrections, const char *table, const char *column,
                                         sl_text value, sl_text key) {
    sl_correction_group group;
    if (!sl_find_correction_group(corrections, table, column, value, &group)) return nullptr;
    const sl_correction *correction = sl_find_correction(corrections, group, key);
    return correction && correction->action == SL_CORRECTION_ACCEPT ? correction : nullptr;
}
