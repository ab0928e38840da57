#include "transform/dedup/resumption.h"

#include "transform/checkpoint/resume.h"
#include "transform/dedup/version_blocks.h"

enum { MAX_COMPARED_VERSION_COUNT = 4096 }; /* of one key, since the comparison is quadratic */

static sl_digest digest_layout(const sl_deduplicator *dedup) {
    const sl_tuple *columns = &dedup->grouping.columns;
    return sl_digest_combine((sl_digest){.high = dedup->grouping.mode, .low = dedup->may_have_duplicates},
                             columns->slots, columns->count * sizeof *columns->slots);
}

bool sl_start_checkpoint(sl_deduplicator *dedup, sl_error *err) {
    const sl_pass *pass = dedup->pass;
    for (size_t i = 0; pass->checkpoint && i < pass->checkpoint->index.input_count; i++) {
        const sl_input_scan *scan = dedup->inputs[i].scan;
        const sl_row_counts *dropped = &scan->saved->summary.dropped_counts;
        const sl_scan_stats *stats = &scan->saved->result.stats;
        dedup->has_parent_change |= scan->parent_change != SL_NO_PARENT_CHANGE;
        /* The dropped versions cannot be compared, and have shaped the first partial group. */
        if (scan->parent_change == SL_CHANGED_LOOKUP && dedup->grouping.mode == SL_WATCHED_GROUPS &&
            dropped->duplicate + dropped->filtered + stats->early_duplicate_count + stats->early_filtered_count)
            return sl_checkpoint_abandon(pass->checkpoint, SL_CHANGED_PARENT_REASON, err);
    }
    if (!pass->next_checkpoint_path) return true;
    sl_checkpoint_writer *writer = dedup->checkpoint = pass->next_checkpoint;
    sl_checkpoint_writer_free(writer);
    writer->index.traits =
        (sl_checkpoint_traits){.layout_digest = digest_layout(dedup), .partial_group_location = UINT64_MAX};
    writer->rules_digest = pass->rules_digest;
    return (writer->output = sl_output_open_cache(pass->next_checkpoint_path, err));
}

bool sl_resume_versions(sl_deduplicator *dedup, sl_error *err) {
    sl_checkpoint *checkpoint = dedup->pass->checkpoint;
    if (!checkpoint) return true;
    if (!sl_digest_equal(checkpoint->index.traits.layout_digest, digest_layout(dedup)))
        return sl_checkpoint_abandon(checkpoint, "its rows form other groups", err);
    return sl_restore_versions(dedup, err);
}

bool sl_verify_covered_inputs(const sl_deduplicator *dedup, sl_error *err) {
    sl_checkpoint *checkpoint = dedup->pass->checkpoint;
    for (size_t i = 0; checkpoint && i < checkpoint->index.input_count; i++) {
        const sl_input_scan *scan = dedup->inputs[i].scan;
        if ((scan->state == SL_INPUT_SCANNED) != (scan->saved->state == SL_INPUT_SCANNED))
            return sl_checkpoint_abandon(checkpoint, "an earlier file is newly held back, or no longer", err);
        if (scan->state == SL_INPUT_SCANNED && !sl_text_equal(scan->max_latest, scan->saved->result.max_latest))
            return sl_checkpoint_abandon(checkpoint, "an earlier snapshot ends at another time", err);
    }
    return true;
}

static sl_text get_group_suffix(const sl_version *version) {
    const uint32_t len = sl_get_group_suffix_length(version->header);
    return sl_make_text(version->end - len, len);
}

/* Whether `after` stands in for `before` against the dropped versions: it beats those that `before` did, and repeats
 * their findings. */
static bool is_equivalent(const sl_deduplicator *dedup, const sl_version *before, const sl_version *after,
                          bool has_dropped_versions) {
    return (before->header->status >= SL_ROW_REJECTED || before->header->status == after->header->status) &&
           sl_text_equal(sl_version_get_latest(before), sl_version_get_latest(after)) &&
           sl_text_equal(get_group_suffix(before), get_group_suffix(after)) &&
           (!has_dropped_versions || !before->header->has_findings ||
            sl_text_equal(sl_version_get_finding_bytes(dedup, before), sl_version_get_finding_bytes(dedup, after)));
}

/* Counts the versions of one line that are live, or else reread. Sets *last to the last of them. */
static size_t find_versions_of_line(const sl_deduplicator *dedup, sl_record_list key, const sl_version_header *header,
                                    bool is_live, sl_version *last) {
    size_t count = 0;
    for (size_t i = 0; i < key.count; i++) {
        const sl_version version = sl_decode_version(key.items[i]);
        if (version.header->input_index != header->input_index || version.header->line != header->line ||
            !(is_live ? sl_version_is_live : sl_version_is_reread)(dedup, &version))
            continue;
        *last = version;
        count++;
    }
    return count;
}

bool sl_verify_reread_versions(const sl_deduplicator *dedup, const sl_record **records, size_t count,
                               bool *has_new_valid_version, sl_error *err) {
    sl_record_list key = {.items = records};
    bool has_dropped_versions = false;
    for (; key.count < count && sl_text_equal(sl_record_get_key(records[key.count]), sl_record_get_key(records[0]));
         key.count++)
        has_dropped_versions |= sl_decode_version(records[key.count]).header->has_dropped_versions;
    for (size_t i = 0; i < key.count; i++) {
        const sl_version before = sl_decode_version(records[i]);
        const sl_parent_change change = dedup->inputs[before.header->input_index].scan->parent_change;
        const bool was_rejected = before.header->status >= SL_ROW_REJECTED;
        if (!sl_version_is_reread(dedup, &before) || (change != SL_CHANGED_LOOKUP && !(change && was_rejected)))
            continue;
        sl_version after = {}, unused;
        const bool is_paired = key.count <= MAX_COMPARED_VERSION_COUNT &&
                               find_versions_of_line(dedup, key, before.header, true, &after) == 1 &&
                               find_versions_of_line(dedup, key, before.header, false, &unused) == 1;
        *has_new_valid_version |= was_rejected && (!is_paired || after.header->status == SL_ROW_VALID);
        if (change == SL_CHANGED_LOOKUP && !(is_paired && is_equivalent(dedup, &before, &after, has_dropped_versions)))
            return sl_checkpoint_abandon(dedup->pass->checkpoint, SL_CHANGED_PARENT_REASON, err);
    }
    return true;
}
