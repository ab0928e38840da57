#include "transform/scan/ordered_records.h"

#include "base/memory.h"

enum { PREFIX_PADDING = sizeof(uint64_t) }; /* sl_get_key_prefix reads past the end of a key */

typedef struct {
    size_t first, count;
} entry_range;

static sl_text join_key(sl_text group, sl_text order, const void *suffix, size_t suffix_len, sl_arena *arena) {
    const size_t len = group.len + order.len + suffix_len;
    char *key = sl_arena_alloc_bytes(arena, len + PREFIX_PADDING);
    sl_put_bytes(sl_put_bytes(sl_put_bytes(key, group.data, group.len), order.data, order.len), suffix, suffix_len);
    return sl_make_text(key, len);
}

sl_text sl_make_ordered_key(sl_text group, sl_text order, sl_arena *arena) {
    const uint32_t group_len = htobe32(group.len);
    return join_key(group, order, &group_len, sizeof group_len, arena);
}

sl_text sl_get_ordered_group(const sl_record *record) {
    const sl_text key = sl_record_get_key(record);
    uint32_t group_len = 0;
    memcpy(&group_len, key.data + key.len - sizeof group_len, sizeof group_len);
    return sl_make_text(key.data, be32toh(group_len));
}

sl_text sl_make_search_key(sl_text group, sl_text bound, bool is_inclusive, sl_arena *arena) {
    return join_key(group, bound, "\xFF", is_inclusive, arena); /* 0xFF exceeds the first byte of any group length */
}

void sl_ordered_records_index(sl_ordered_records *self, size_t record_count) {
    sl_buffer_reserve(&self->records, PREFIX_PADDING);
    self->entries = sl_alloc(record_count, sizeof *self->entries);
    const char *next = self->records.data;
    for (size_t i = 0, first = 0; i < record_count; i++) {
        const sl_record *record = (const sl_record *)next;
        const sl_text group = sl_get_ordered_group(record);
        self->entries[i] = (sl_sort_entry){sl_get_key_prefix(sl_record_get_key(record), group.len), record};
        next += sl_get_record_size(record->key_len, record->payload_len);
        if (i + 1 < record_count && sl_text_equal(group, sl_get_ordered_group((const sl_record *)next))) continue;
        const entry_range range = {first, i + 1 - first};
        sl_map_add(&self->groups, group, sl_make_text((const char *)&range, sizeof range));
        first = i + 1;
    }
}

static inline bool precedes_key(const sl_sort_entry *entry, uint64_t prefix, sl_text key) {
    return entry->prefix == prefix ? sl_text_compare(sl_record_get_key(entry->record), key) < 0
                                   : entry->prefix < prefix;
}

void sl_ordered_records_find_all(const sl_ordered_records *self, const sl_text *groups, const sl_text *search_keys,
                                 size_t count, const sl_record **results) {
    sl_map_find_all(&self->groups, groups, count, results);
    for (size_t i = 0; i < count; i++) {
        if (!results[i]) continue;
        entry_range range;
        memcpy(&range, sl_record_get_payload(results[i]).data, sizeof range);
        const uint64_t prefix = sl_get_key_prefix(search_keys[i], groups[i].len);
        const sl_sort_entry *entry = &self->entries[range.first];
        for (size_t remaining = range.count; remaining > 1; remaining -= remaining / 2)
            entry += remaining / 2 * precedes_key(entry + remaining / 2, prefix, search_keys[i]);
        results[i] = precedes_key(entry, prefix, search_keys[i]) ? entry->record : nullptr;
        __builtin_prefetch(results[i]);
    }
}

void sl_ordered_records_free(sl_ordered_records *self) {
    sl_buffer_free(&self->records);
    free(self->entries);
    sl_map_free(&self->groups);
}
