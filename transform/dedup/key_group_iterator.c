#include "transform/dedup/key_group_iterator.h"

#include "base/memory.h"
#include "transform/dedup/resumption.h"
#include "transform/dedup/truncation.h"
#include "transform/dedup/version_ranks.h"

typedef struct {
    const sl_record **records;
    size_t count;
} slice;

typedef struct {
    const sl_deduplicator *dedup;
    const sl_key_group_visitor *visitor;
    slice *slices; /* by worker */
} iterator;

static sl_version_header get_header(const sl_record *record) { return *sl_decode_version(record).header; }

static int compare_sequences(const void *a, const void *b) {
    const uint64_t left = get_header(*(const sl_record *const *)a).sequence,
                   right = get_header(*(const sl_record *const *)b).sequence;
    return (left > right) - (left < right);
}

void sl_sort_by_sequence(const sl_record **records, size_t count) {
    size_t sorted_count = 1;
    while (sorted_count < count && compare_sequences(&records[sorted_count - 1], &records[sorted_count]) < 0)
        sorted_count++;
    if (sorted_count == count || !count) return;
    if (count > 2) {
        qsort(records, count, sizeof *records, compare_sequences);
        return;
    }
    const sl_record *first = records[1];
    records[1] = records[0];
    records[0] = first;
}

static uint32_t get_merge_set(const sl_deduplicator *dedup, const sl_record *record) {
    return dedup->inputs[get_header(record).input_index].scan->merge_set;
}

static int compare_merge_sets(const void *a, const void *b, void *dedup) {
    const uint32_t left = get_merge_set(dedup, *(const sl_record *const *)a),
                   right = get_merge_set(dedup, *(const sl_record *const *)b);
    return left == right ? compare_sequences(a, b) : (left > right) - (left < right);
}

/* Of identical rows, a file adds only as many as it has more than any earlier file of its merge set. */
static bool visit_duplicates(const iterator *w, size_t worker, const sl_record **records, size_t count, sl_error *err) {
    const sl_deduplicator *dedup = w->dedup;
    sl_sort_by_sequence(records, count);
    if (w->visitor->visit_duplicates) w->visitor->visit_duplicates(w->visitor->context, worker, records, count);
    const bool has_no_key = !dedup->plan->key.count;
    const bool distinct =
        has_no_key && dedup->plan->table->rules.distinct && get_header(records[0]).status == SL_ROW_VALID;
    if (count > 1 && !distinct) qsort_r(records, count, sizeof *records, compare_merge_sets, (void *)dedup);
    bool are_all_repeats = false; /* the copies in the current input */
    for (size_t i = 0, end = 0, max_count = 0, nth = 0; w->visitor->visit && i < count; i++) {
        if (i == end) max_count = 0;
        while (end < count && (distinct || get_merge_set(dedup, records[end]) == get_merge_set(dedup, records[i])))
            end++;
        if (get_header(records[i]).rank == SL_VERSION_REPLACED) {
            if (!w->visitor->visit(w->visitor->context, worker, &(sl_key_group){.records = &records[i], .count = 1},
                                   err))
                return false;
            continue;
        }
        nth = i && get_header(records[i]).input_index == get_header(records[i - 1]).input_index ? nth + 1 : 1;
        if (nth == 1)
            are_all_repeats = i + max_count >= end ||
                              get_header(records[i + max_count]).input_index != get_header(records[i]).input_index;
        const bool is_repeat = distinct ? max_count > 0 : nth <= max_count;
        const sl_key_group group = {.records = &records[i],
                                    .count = 1,
                                    .is_repeat = is_repeat,
                                    .is_redundant = is_repeat && (distinct || are_all_repeats)};
        max_count = SL_MAX(max_count, nth);
        if (!w->visitor->visit(w->visitor->context, worker, &group, err)) return false;
    }
    return true;
}

static bool visit_slice(const iterator *w, size_t worker, slice s, sl_error *err) {
    if (w->dedup->grouping.mode == SL_PREFIX_GROUPS && !sl_rank_group_versions(w->dedup, s.records, s.count, err))
        return false;
    for (size_t start = 0, end = 0; start < s.count; start = end) {
        const sl_text key = sl_record_get_key(s.records[start]);
        sl_key_group group = {.records = s.records + start};
        if (w->dedup->has_parent_change &&
            !sl_verify_reread_versions(w->dedup, s.records + start, s.count - start, &group.has_new_valid_version, err))
            return false;
        bool keyless = false, is_unterminated = false;
        do {
            const sl_version version = sl_decode_version(s.records[end]);
            keyless = version.header->keyless;
            is_unterminated |= version.header->is_unterminated;
            group.has_dropped_versions |= version.header->has_dropped_versions;
            if (sl_version_is_live(w->dedup, &version)) group.records[group.count++] = s.records[end];
        } while (++end < s.count && sl_text_equal(sl_record_get_key(s.records[end]), key));
        if (group.count == 0) continue;
        if (w->dedup->has_old_snapshots) sl_rank_snapshot_versions(w->dedup, group.records, group.count);
        if (is_unterminated && !sl_flag_truncated_versions(w->dedup, &group, err)) return false;
        if (keyless && w->dedup->may_have_duplicates
                ? !visit_duplicates(w, worker, group.records, group.count, err)
                : w->visitor->visit && !w->visitor->visit(w->visitor->context, worker, &group, err))
            return false;
    }
    return !w->visitor->finish_slice || w->visitor->finish_slice(w->visitor->context, worker, err);
}

static bool process_slice(void *context, size_t worker, const sl_record **records, size_t count, sl_error *err) {
    const iterator *w = context;
    w->slices[worker] = (slice){records, count};
    return w->visitor->in_order || visit_slice(w, worker, w->slices[worker], err);
}

static bool flush_slice(void *context, size_t worker, sl_error *err) {
    const iterator *w = context;
    return (!w->visitor->in_order || visit_slice(w, worker, w->slices[worker], err)) &&
           (!w->visitor->flush_slice || w->visitor->flush_slice(w->visitor->context, worker, err));
}

bool sl_visit_key_groups(const sl_deduplicator *dedup, const sl_key_group_visitor *visitor, sl_error *err) {
    iterator w = {dedup, visitor, sl_alloc(dedup->run->thread_count, sizeof(slice))};
    const bool ok = sl_sorter_drain(
        dedup->versions,
        &(sl_slice_consumer){.context = &w,
                             .process_slice = process_slice,
                             .emit_slice = visitor->in_order || visitor->flush_slice ? flush_slice : nullptr,
                             .is_last_pass = visitor->is_last},
        err);
    free(w.slices);
    return ok;
}

void sl_exclude_version(sl_deduplicator *dedup, uint64_t sequence, sl_violation violation) {
    sl_map_add(&dedup->violations, sl_make_text((const char *)&sequence, sizeof sequence),
               sl_make_text((const char *)&violation, sizeof violation));
}

bool sl_find_violation(const sl_deduplicator *dedup, const sl_version *version, sl_violation *violation) {
    if (version->header->is_truncated) {
        if (violation) *violation = (sl_violation){.kind = SL_FINDING_TRUNCATED};
        return true;
    }
    const uint64_t sequence = version->header->sequence;
    const sl_record *found = sl_map_find(&dedup->violations, sl_make_text((const char *)&sequence, sizeof sequence));
    if (found && violation) memcpy(violation, sl_record_get_payload(found).data, sizeof *violation);
    return found != nullptr;
}

bool sl_find_winner(const sl_deduplicator *dedup, const sl_key_group *group, sl_version *winner) {
    *winner = (sl_version){};
    for (size_t i = 0; i < group->count; i++) {
        const sl_version version = sl_decode_version(group->records[i]);
        if (sl_can_win(dedup, &version) && (!winner->header || sl_is_newer(dedup, &version, winner))) *winner = version;
    }
    return winner->header;
}

static int compare_newest_first(const void *a, const void *b, void *dedup) { return sl_is_newer(dedup, a, b) ? -1 : 1; }

size_t sl_list_candidates(const sl_deduplicator *dedup, const sl_key_group *group, sl_buffer *candidates) {
    candidates->len = 0;
    sl_version *versions = (sl_version *)sl_buffer_reserve(candidates, group->count * sizeof *versions);
    size_t count = 0;
    for (size_t i = 0; !group->is_repeat && i < group->count; i++) {
        versions[count] = sl_decode_version(group->records[i]);
        count += sl_can_win(dedup, &versions[count]);
    }
    if (count > 1) qsort_r(versions, count, sizeof *versions, compare_newest_first, (void *)dedup);
    size_t valid_count = 0;
    while (valid_count < count && versions[valid_count].header->status == SL_ROW_VALID) valid_count++;
    return valid_count;
}

static int compare_run_and_latest(const void *a, const void *b, void *context) {
    const sl_input *inputs = ((const sl_deduplicator *)context)->inputs;
    const sl_version left = sl_decode_version(*(const sl_record *const *)a),
                     right = sl_decode_version(*(const sl_record *const *)b);
    const uint32_t left_run = sl_get_run_number(&inputs[left.header->input_index]),
                   right_run = sl_get_run_number(&inputs[right.header->input_index]);
    if (left_run != right_run) return left_run < right_run ? -1 : 1;
    return sl_text_compare(sl_version_get_latest(&left), sl_version_get_latest(&right));
}

sl_key_group sl_find_next_tie(const sl_deduplicator *dedup, const sl_key_group *group, size_t *cursor) {
    const sl_record **records = group->records;
    if (!*cursor && group->count > 2)
        qsort_r(records, group->count, sizeof *records, compare_run_and_latest, (void *)dedup);
    while (*cursor < group->count) {
        const size_t start = *cursor;
        const sl_version first = sl_decode_version(records[start]);
        bool has_difference = false;
        while (++*cursor < group->count && !compare_run_and_latest(&records[start], &records[*cursor], (void *)dedup)) {
            const sl_version other = sl_decode_version(records[*cursor]);
            has_difference |= !sl_text_equal(sl_version_get_text(&first), sl_version_get_text(&other));
        }
        if (has_difference) return (sl_key_group){.records = records + start, .count = *cursor - start};
    }
    return (sl_key_group){};
}
