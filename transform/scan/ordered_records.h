/* ordered_records.h: the records of an as-of lookup, in memory. A record's key is its group (the encoded equality
 * columns), its encoded order column, and the group's length. Zero-initialized is empty. Concurrent searches are safe.
 */
#pragma once
#include "base/arena.h"
#include "hash/hash_map.h"

typedef struct {
    sl_buffer records; /* in key order; the caller appends them */
    sl_sort_entry *entries;
    sl_map groups; /* from a group to its range of `entries` */
} sl_ordered_records;

/* Bytes that sl_ordered_records_index may allocate for a record, besides a copy of its group. */
enum { SL_ORDERED_BYTES_PER_RECORD = 16, SL_ORDERED_BYTES_PER_GROUP = 56 };

sl_text sl_make_ordered_key(sl_text group, sl_text order, sl_arena *arena);
sl_text sl_get_ordered_group(const sl_record *record);
/* Returns a key that sorts after the records of `group` below `bound`, and after the one at it if `is_inclusive`. */
sl_text sl_make_search_key(sl_text group, sl_text bound, bool is_inclusive, sl_arena *arena);

/* Call once, after the last of `record_count` records is appended. */
void sl_ordered_records_index(sl_ordered_records *self, size_t record_count);
/* Sets results[i] to the last record of groups[i] before search_keys[i], or NULL. An empty group matches nothing. */
void sl_ordered_records_find_all(const sl_ordered_records *self, const sl_text *groups, const sl_text *search_keys,
                                 size_t count, const sl_record **results);
void sl_ordered_records_free(sl_ordered_records *self);
