#include "transform/dedup/version_ranks.h"
#include "transform/dedup/key_group_iterator.h"
#include "transform/dedup/truncation.h"

/* A row of a group, and then the version of the group that the row belongs to. */
typedef struct {
    uint64_t version_id;
    uint64_t sequence;
    sl_text latest;
    bool can_replace; /* false for a rejected row with an unreadable key, and for a version with only such rows */
    bool is_incomplete;
    bool is_final;    /* no row of an older version can ever stand in for it */
    size_t row_index; /* of the row, or of the version's first row in the order of version_id */
} group_entry;

/* The arrays have an element for each record of the slice. */
typedef struct {
    group_entry *rows, *versions;
    uint32_t age_count;
    uint32_t final_age;                 /* of the newest final version; UINT32_MAX if there is none */
    bool *is_incomplete;                /* by age */
    uint32_t *ages;                     /* by row: the number of newer versions of the group */
    const sl_record **present, **valid; /* by age: the last key, as its first record, that had a row or a valid row */
} rank_state;

uint32_t sl_get_group_length(const sl_record *record) {
    const uint32_t group_len = sl_decode_version(record).header->group_len;
    return group_len ? group_len : record->key_len;
}

static sl_text get_group(const sl_record *record) {
    return sl_make_text(sl_record_get_key(record).data, sl_get_group_length(record));
}

/* A version is the rows of one file or, with `unnest`, of one line. */
static uint64_t get_version_id(const sl_deduplicator *dedup, const sl_version_header *header) {
    if (dedup->plan->unnest_column >= 0) return (uint64_t)header->input_index << 32 | header->line;
    return dedup->inputs[header->input_index].scan->first_part_index;
}

static int compare_version_ids(const void *a, const void *b) {
    const uint64_t left = ((const group_entry *)a)->version_id, right = ((const group_entry *)b)->version_id;
    return (left > right) - (left < right);
}

static int compare_newest_first(const void *a, const void *b, void *plan) {
    const group_entry *left = a, *right = b;
    /* Rows without a key cannot be completed from an older version, so a complete version goes first. */
    if (!((const sl_plan *)plan)->key.count && left->is_incomplete != right->is_incomplete)
        return left->is_incomplete ? 1 : -1;
    const int order = sl_text_compare(right->latest, left->latest);
    return order ? order : left->sequence < right->sequence ? 1 : -1;
}

static bool takes_part(const sl_deduplicator *dedup, const sl_version *version) {
    return sl_version_is_live(dedup, version) && !dedup->inputs[version->header->input_index].scan->snapshot_age;
}

static int compare_lines(const void *a, const void *b) {
    const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

/* Whether rows of the version may be missing next to this one. */
static bool borders_damage(const sl_deduplicator *dedup, const sl_version_header *header) {
    if (!dedup->malformed_lines) return false;
    const sl_input *input = &dedup->inputs[header->input_index];
    const uint64_t cut_line = input->entry->unterminated_line;
    const sl_line_numbers malformed = dedup->malformed_lines[header->input_index];
    if (cut_line && header->line == input->scan->stats.last_line)
        return cut_line > header->line || input->entry->is_last_cell_short || header->is_truncated;
    /* Without a key, the whole older version would stay in place of this one. */
    if (!malformed.count || !dedup->plan->key.count) return false;
    return bsearch(&(uint32_t){header->line - 1}, malformed.items, malformed.count, sizeof(uint32_t), compare_lines) ||
           bsearch(&(uint32_t){header->line + 1}, malformed.items, malformed.count, sizeof(uint32_t), compare_lines);
}

/* A snapshot is replaced in turn, and UNIQUE and self-references may exclude any row. */
static bool is_final_row(const sl_deduplicator *dedup, const sl_version_header *header) {
    const sl_plan *plan = dedup->plan;
    return (header->status <= SL_ROW_FILTERED || !plan->key.count) && !header->is_unterminated && !plan->unique_count &&
           !plan->self_reference_count && !sl_is_snapshot(&dedup->inputs[header->input_index]);
}

/* Sets s->ages. Returns false if the group has only one version. */
static bool find_ages(const sl_deduplicator *dedup, rank_state *s, const sl_record **records, size_t count) {
    size_t row_count = 0, version_count = 0;
    bool has_several = false;
    for (size_t i = 0; i < count; i++) {
        const sl_version version = sl_decode_version(records[i]);
        sl_get_mutable_header(records[i])->rank = SL_VERSION_CURRENT;
        sl_get_mutable_header(records[i])->is_obsolete = false;
        if (!takes_part(dedup, &version)) continue;
        s->rows[row_count] =
            (group_entry){.version_id = get_version_id(dedup, version.header),
                          .sequence = version.header->sequence,
                          .latest = sl_version_get_latest(&version),
                          .can_replace = !version.header->keyless || version.header->status <= SL_ROW_FILTERED,
                          .is_incomplete = borders_damage(dedup, version.header),
                          .is_final = is_final_row(dedup, version.header),
                          .row_index = i};
        has_several |= s->rows[row_count++].version_id != s->rows->version_id;
    }
    if (!has_several) return false;
    qsort(s->rows, row_count, sizeof *s->rows, compare_version_ids);
    for (size_t i = 0; i < row_count; i++) {
        if (!i || s->rows[i].version_id != s->rows[i - 1].version_id) {
            s->versions[version_count] = s->rows[i];
            s->versions[version_count++].row_index = i;
        }
        group_entry *version = &s->versions[version_count - 1];
        version->can_replace |= s->rows[i].can_replace;
        version->is_incomplete |= s->rows[i].is_incomplete;
        version->is_final &= s->rows[i].is_final;
        if (sl_text_compare(s->rows[i].latest, version->latest) > 0) version->latest = s->rows[i].latest;
    }
    qsort_r(s->versions, version_count, sizeof *s->versions, compare_newest_first, (void *)dedup->plan);
    s->age_count = 0;
    s->final_age = UINT32_MAX;
    for (const group_entry *version = s->versions; version < s->versions + version_count; version++) {
        for (size_t i = version->row_index; i < row_count && s->rows[i].version_id == version->version_id; i++)
            s->ages[s->rows[i].row_index] = s->age_count;
        if (!version->can_replace) continue;
        if (version->is_final && !version->is_incomplete) s->final_age = SL_MIN(s->final_age, s->age_count);
        s->is_incomplete[s->age_count++] = version->is_incomplete;
    }
    return true;
}

/* `ages` is parallel to `records`, the rows of one key. */
static void rank_key(const sl_deduplicator *dedup, const rank_state *s, const sl_record **records, const uint32_t *ages,
                     size_t count) {
    for (size_t i = 0; i < count; i++) {
        const sl_version version = sl_decode_version(records[i]);
        if (!takes_part(dedup, &version)) continue;
        s->present[ages[i]] = records[0];
        if (version.header->status <= SL_ROW_FILTERED) s->valid[ages[i]] = records[0];
    }
    uint32_t first_absent = 0, first_valid = 0;
    while (first_absent < s->age_count && (s->present[first_absent] == records[0] || s->is_incomplete[first_absent]))
        first_absent++;
    while (first_valid < first_absent && s->valid[first_valid] != records[0]) first_valid++;
    for (size_t i = 0; i < count; i++) {
        const sl_version version = sl_decode_version(records[i]);
        if (!takes_part(dedup, &version)) continue;
        sl_version_header *header = sl_get_mutable_header(records[i]);
        if (ages[i] >= (header->keyless ? 1 : first_absent)) header->rank = SL_VERSION_REPLACED;
        else if (ages[i] > first_valid) header->rank = SL_VERSION_FALLBACK;
        /* Without a key, the row that shows its version to be incomplete is what keeps that behind the others. */
        header->is_obsolete = ages[i] > s->final_age && (dedup->plan->key.count || !borders_damage(dedup, header));
    }
}

static size_t find_key_end(const sl_record **records, size_t first, size_t count) {
    size_t end = first + 1;
    while (end < count && sl_text_equal(sl_record_get_key(records[end]), sl_record_get_key(records[first]))) end++;
    return end;
}

/* Returns whether the group has several versions. */
static bool rank_group(const sl_deduplicator *dedup, rank_state *s, const sl_record **records, size_t count) {
    if (!find_ages(dedup, s, records, count)) return false;
    memset(s->present, 0, s->age_count * sizeof *s->present);
    memset(s->valid, 0, s->age_count * sizeof *s->valid);
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = find_key_end(records, first, count);
        rank_key(dedup, s, records + first, s->ages + first, end - first);
    }
    return true;
}

/* Whether a last row is truncated depends on the ranks, and a truncated one then changes them. */
static bool rank_cut_group(const sl_deduplicator *dedup, rank_state *s, const sl_record **records, size_t count,
                           sl_arena *arena, sl_error *err) {
    bool is_unterminated = false;
    for (size_t i = 0; i < count; i++) is_unterminated |= sl_decode_version(records[i]).header->is_unterminated;
    if (!is_unterminated) return true;
    sl_key_group key = {.records = sl_arena_alloc_array(arena, count, sizeof(sl_record *))};
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = find_key_end(records, first, count);
        key.count = 0;
        for (size_t i = first; i < end; i++) {
            const sl_version version = sl_decode_version(records[i]);
            if (takes_part(dedup, &version)) key.records[key.count++] = records[i];
        }
        if (!sl_flag_truncated_versions(dedup, &key, err)) return false;
    }
    rank_group(dedup, s, records, count);
    return true;
}

bool sl_rank_group_versions(const sl_deduplicator *dedup, const sl_record **records, size_t count, sl_error *err) {
    sl_arena arena = {};
    rank_state s = {.rows = sl_arena_alloc_array(&arena, count, sizeof(group_entry)),
                    .versions = sl_arena_alloc_array(&arena, count, sizeof(group_entry)),
                    .is_incomplete = sl_arena_alloc_array(&arena, count, sizeof(bool)),
                    .ages = sl_arena_alloc_array(&arena, count, sizeof(uint32_t)),
                    .present = sl_arena_alloc(&arena, count, sizeof(sl_record *)),
                    .valid = sl_arena_alloc(&arena, count, sizeof(sl_record *))};
    bool ok = true;
    for (size_t start = 0, end = 0; ok && start < count; start = end) {
        const sl_text group = get_group(records[start]);
        while (++end < count && sl_text_equal(get_group(records[end]), group)) continue;
        if (sl_decode_version(records[start]).header->group_len && rank_group(dedup, &s, records + start, end - start))
            ok = rank_cut_group(dedup, &s, records + start, end - start, &arena, err);
    }
    sl_arena_free(&arena);
    return ok;
}

/* Returns the age of the newest snapshot of `source` that has none of the versions. */
static uint32_t find_first_absence(const sl_deduplicator *dedup, const sl_source *source, const sl_record **records,
                                   size_t count) {
    uint32_t age = 0;
    for (size_t i = count; i--;) { /* newest first */
        const sl_version_header *header = sl_decode_version(records[i]).header;
        const sl_input *input = &dedup->inputs[header->input_index];
        age += input->source == source && input->scan->snapshot_age == age && !header->keyless;
    }
    return age;
}

/* Whether newer versions of their groups replace a valid row of the snapshot in force, or all its rows for the key. */
static bool is_replaced_in_group(const sl_deduplicator *dedup, const sl_source *source, const sl_record **records,
                                 size_t count) {
    bool has_replaced = false, has_other = false;
    for (size_t i = 0; sl_replaces_groups(&dedup->grouping) && i < count; i++) {
        const sl_version_header *header = sl_decode_version(records[i]).header;
        const sl_input *input = &dedup->inputs[header->input_index];
        if (input->source != source || input->scan->snapshot_age) continue;
        if (sl_is_replaced_or_obsolete(header) && header->status <= SL_ROW_FILTERED) return true;
        *(sl_is_replaced_or_obsolete(header) ? &has_replaced : &has_other) = true;
    }
    return has_replaced && !has_other;
}

void sl_rank_snapshot_versions(const sl_deduplicator *dedup, const sl_record **records, size_t count) {
    const sl_source *source = nullptr;
    uint32_t first_absent = 0;
    bool is_replaced = false;
    sl_sort_by_sequence(records, count);
    for (size_t i = 0; i < count; i++) {
        sl_version_header *header = sl_get_mutable_header(records[i]);
        const sl_input *input = &dedup->inputs[header->input_index];
        if (!input->scan->snapshot_age) continue;
        if (source != input->source) {
            source = input->source;
            first_absent = find_first_absence(dedup, source, records, count);
            is_replaced = is_replaced_in_group(dedup, source, records, count);
        }
        header->rank = is_replaced                                ? SL_VERSION_REPLACED
                       : input->scan->snapshot_age < first_absent ? SL_VERSION_FALLBACK
                       : dedup->scanner->is_referenced            ? SL_VERSION_RETIRED
                                                                  : SL_VERSION_REPLACED;
    }
}

typedef struct {
    const sl_deduplicator *dedup;
    sl_sorter *by_key;
} resort_state;

static bool resort_slice(void *context, size_t worker, const sl_record **records, size_t count, sl_error *err) {
    const resort_state *s = context;
    if (!sl_rank_group_versions(s->dedup, records, count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        const sl_version version = sl_decode_version(records[i]);
        const sl_text key = sl_record_get_key(records[i]), payload = sl_record_get_payload(records[i]);
        const uint32_t prefix_len = SL_MAX(version.header->group_len, 1U); /* see get_sort_key */
        if (!sl_version_is_live(s->dedup, &version) && !version.header->is_retained) continue;
        const uint32_t suffix_len = s->dedup->checkpoint ? prefix_len : 0;
        char *out = sl_sorter_add(s->by_key, worker, sl_make_text(key.data + prefix_len, key.len - prefix_len),
                                  payload.len + suffix_len, err);
        if (!out) return false;
        sl_put_bytes(sl_put_bytes(out, payload.data, payload.len), key.data, suffix_len);
        ((sl_version_header *)out)->has_group_suffix = suffix_len > 0;
    }
    return true;
}

bool sl_sort_ranked_versions(sl_deduplicator *dedup, sl_error *err) {
    resort_state s = {.dedup = dedup,
                      .by_key =
                          sl_sorter_new(dedup->run->thread_count,
                                        dedup->run->memory_limit / SL_SECOND_SORT_MEMORY_DIVISOR, SL_CACHE_DIRECTORY)};
    const bool ok = sl_sorter_drain(
        dedup->versions, &(sl_slice_consumer){.context = &s, .process_slice = resort_slice, .is_last_pass = true}, err);
    sl_sorter_free(dedup->versions);
    dedup->versions = s.by_key;
    return ok;
}
