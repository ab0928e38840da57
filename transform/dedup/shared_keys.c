#include "transform/dedup/shared_keys.h"

/* Whether this pass counts the keys that an input shares with the next version of its file. */
static bool compares_with_successor(const sl_deduplicator *dedup, size_t input_index) {
    const int32_t next = dedup->successors[input_index];
    return next != SL_NO_INPUT && (!dedup->pass->checkpoint || dedup->inputs[next].scan->must_recount);
}

bool sl_has_compared_versions(const sl_deduplicator *dedup) {
    for (size_t i = 0; i < dedup->input_count; i++)
        if (compares_with_successor(dedup, i)) return true;
    return false;
}

/* Such a version may lack a rejected row only because the row was in the lost part. */
static bool is_cut_off(const sl_input *input) {
    return input->entry->is_last_cell_short || input->entry->unterminated_line > input->scan->stats.last_line;
}

/* Leaves last_key_ids set to key_count for the records' inputs. */
void sl_count_shared_rows(sl_shared_key_counter *counter, const sl_record **records, size_t count) {
    const uint64_t key = ++counter->key_count;
    for (size_t i = 0; i < count; i++) counter->last_key_ids[sl_decode_version(records[i]).header->input_index] = key;
    for (size_t i = 0; i < count; i++) {
        const sl_version_header *header = sl_decode_version(records[i]).header;
        const int32_t next = counter->dedup->successors[header->input_index];
        if (next != SL_NO_INPUT && header->status == SL_ROW_VALID && counter->last_key_ids[next] == key &&
            !is_cut_off(&counter->dedup->inputs[next]))
            counter->counts[header->input_index].shared_rows++;
    }
}

void sl_count_shared_keys(sl_shared_key_counter *counter, const sl_key_group *group) {
    sl_count_shared_rows(counter, group->records, group->count);
    const uint64_t key = counter->key_count;
    for (size_t i = 0; i < group->count; i++) {
        const sl_version_header head = *sl_decode_version(group->records[i]).header;
        const int32_t next = counter->dedup->successors[head.input_index];
        if (next == SL_NO_INPUT || head.status != SL_ROW_VALID || head.keyless || head.rank == SL_VERSION_REPLACED ||
            head.is_obsolete || counter->last_key_ids[next] == key)
            continue;
        counter->last_key_ids[next] = key;
        counter->counts[next].vanished_keys++;
    }
}

void sl_finalize_shared_key_counts(const sl_deduplicator *dedup) {
    const uint32_t last_run = dedup->input_count ? sl_get_run_number(&dedup->inputs[dedup->input_count - 1]) : 0;
    for (size_t i = 0; i < dedup->input_count; i++) {
        if (dedup->successors[i] == SL_NO_INPUT) continue;
        const sl_input *next = &dedup->inputs[dedup->successors[i]];
        sl_input_scan *earlier = dedup->inputs[i].scan, *later = next->scan;
        if (!compares_with_successor(dedup, i)) {
            earlier->counts.shared_rows = earlier->saved->summary.shared_rows;
            later->counts.vanished_keys = later->saved->summary.vanished_keys;
        }
        if (sl_get_run_number(next) != last_run) later->counts.vanished_keys = 0;
        earlier->summary.shared_rows = earlier->counts.shared_rows;
        later->summary.vanished_keys = later->counts.vanished_keys;
    }
}
