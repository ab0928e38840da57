#include "transform/dedup/column_loss.h"

#include "transform/dedup/key_group_iterator.h"
#include "transform/scan/header_mapping.h"

/* Both arrays go by input. */
typedef struct {
    sl_deduplicator *dedup;
    sl_column_indexes *lacked; /* the input columns that it lacks, and that a file which it may replace has */
    size_t *lost_columns;      /* the least of those that it proved to lose, or SIZE_MAX */
} loss_search;

static bool has_header(const sl_input *input, size_t column_index) {
    return input->scan->header_indexes && input->scan->header_indexes[column_index] >= 0;
}

/* Returns whether any input lacks such a column. A snapshot is compared by its header alone, before the scan. */
static bool list_lacked_columns(const loss_search *s, sl_arena *arena) {
    const sl_deduplicator *dedup = s->dedup;
    bool is_lacked = false;
    for (size_t column = 0; column < dedup->plan->input_column_count; column++) {
        size_t first = 0;
        while (first < dedup->input_count &&
               !(sl_input_is_active(&dedup->inputs[first]) && has_header(&dedup->inputs[first], column)))
            first++;
        for (size_t i = dedup->plan->latest.count ? 0 : first; first < dedup->input_count && i < dedup->input_count;
             i++) {
            const sl_input *input = &dedup->inputs[i];
            if (!sl_input_is_active(input) || sl_is_snapshot(input) || !sl_lacks_column(dedup->scanner, input, column))
                continue;
            *SL_ARENA_APPEND(arena, s->lacked[i].items, s->lacked[i].count) = column;
            is_lacked = true;
        }
    }
    return is_lacked;
}

/* Whether the version is of an old snapshot that no newer one falls back on. A pass need not scan such a row. */
static bool is_unneeded_snapshot_row(const sl_deduplicator *dedup, const sl_key_group *group,
                                     const sl_version_header *header) {
    const sl_input *input = &dedup->inputs[header->input_index];
    if (!input->scan->is_background) return false;
    for (size_t i = 0; i < group->count; i++) {
        const sl_version_header *other = sl_decode_version(group->records[i]).header;
        if (dedup->inputs[other->input_index].source == input->source && other->status <= SL_ROW_FILTERED &&
            dedup->inputs[other->input_index].scan->snapshot_age < input->scan->snapshot_age)
            return true;
    }
    return header->rank == SL_VERSION_REPLACED;
}

static bool check_key(void *context, size_t, const sl_key_group *group, sl_error *) {
    const loss_search *s = context;
    sl_version winner;
    if (group->count < 2 || !sl_find_winner(s->dedup, group, &winner)) return true;
    const sl_column_indexes lacked = s->lacked[winner.header->input_index];
    for (size_t i = 0; i < lacked.count; i++)
        for (size_t v = 0; v < group->count; v++) {
            const sl_version_header *loser = sl_decode_version(group->records[v]).header;
            if (loser->status != SL_ROW_VALID || !has_header(&s->dedup->inputs[loser->input_index], lacked.items[i]) ||
                is_unneeded_snapshot_row(s->dedup, group, loser))
                continue;
            pthread_mutex_lock(&s->dedup->lock);
            size_t *lost_column = &s->lost_columns[winner.header->input_index];
            *lost_column = SL_MIN(*lost_column, lacked.items[i]);
            pthread_mutex_unlock(&s->dedup->lock);
            return true;
        }
    return true;
}

/* Whether a version that the checkpoint lacks may have a column that the input would lose. A covered input's versions
 * start to win only as its parents arrive, or as a snapshot or a group is replaced. */
static bool may_lose_dropped_column(const loss_search *s, const sl_input *input) {
    const sl_deduplicator *dedup = s->dedup;
    const sl_column_indexes lacked = s->lacked[input->index];
    if (!lacked.count || s->lost_columns[input->index] == lacked.items[0]) return false;
    for (const sl_input *other = dedup->inputs; other < dedup->inputs + dedup->input_count; other++) {
        const bool is_compacted = other->scan->is_restored && other->scan->summary.lacks_keys;
        for (size_t i = 0; is_compacted && i < lacked.count; i++)
            if (has_header(other, lacked.items[i]) &&
                (!input->scan->is_restored || dedup->has_old_snapshots || sl_replaces_groups(&dedup->grouping)))
                return true;
    }
    return false;
}

bool sl_hold_files_that_lose_columns(sl_deduplicator *dedup, sl_error *err) {
    sl_arena arena = {};
    bool ok = true;
    /* A hold makes other versions win. Each further iteration holds at least one more file. */
    for (bool has_held = dedup->plan->key.count && dedup->input_count > 1; ok && has_held; sl_arena_reset(&arena)) {
        loss_search s = {.dedup = dedup,
                         .lacked = sl_arena_alloc(&arena, dedup->input_count, sizeof *s.lacked),
                         .lost_columns = sl_arena_alloc_array(&arena, dedup->input_count, sizeof(size_t))};
        if (!list_lacked_columns(&s, &arena)) break;
        for (size_t i = 0; i < dedup->input_count; i++) s.lost_columns[i] = SIZE_MAX;
        ok = sl_visit_key_groups(dedup, &(sl_key_group_visitor){.context = &s, .visit = check_key}, err);
        has_held = false;
        for (size_t i = 0; ok && dedup->pass->checkpoint && i < dedup->input_count; i++)
            ok = !may_lose_dropped_column(&s, &dedup->inputs[i]) ||
                 sl_checkpoint_abandon(dedup->pass->checkpoint, "a file lacks a column that replaced rows had", err);
        for (size_t i = 0; i < dedup->input_count; i++) {
            if (s.lost_columns[i] == SIZE_MAX) continue;
            sl_hold_for_column_loss(dedup->scanner, &dedup->inputs[i], s.lost_columns[i]);
            has_held = true;
        }
    }
    sl_arena_free(&arena);
    return ok;
}
