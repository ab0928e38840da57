#include "transform/dedup/compaction.h"

/* The copies of a finding that show its location, and that it is not new. */
enum { RETAINED_COPY_COUNT = 2 };

static const sl_input *get_input(const sl_deduplicator *dedup, const sl_version *version) {
    return &dedup->inputs[version->header->input_index];
}

static void retain_version(const sl_version *version) { ((sl_version_header *)version->header)->is_retained = true; }

static void retain_all(const sl_key_group *group) {
    for (size_t i = 0; i < group->count; i++) sl_get_mutable_header(group->records[i])->is_retained = true;
}

/* Returns the snapshot source of a version, or NULL. A new snapshot changes the order between such classes of versions,
 * but not within one. */
static const sl_source *get_class(const sl_deduplicator *dedup, const sl_version *version) {
    return sl_is_snapshot(get_input(dedup, version)) ? get_input(dedup, version)->source : nullptr;
}

static void retain_best_of_class(const sl_deduplicator *dedup, const sl_key_group *group, const sl_source *source) {
    sl_version best = {}, valid = {};
    for (size_t i = 0; i < group->count; i++) {
        const sl_version version = sl_decode_version(group->records[i]);
        if (get_class(dedup, &version) != source || !sl_can_win(dedup, &version)) continue;
        if (!best.header || sl_is_newer(dedup, &version, &best)) best = version;
        if (version.header->status == SL_ROW_VALID) valid = version;
    }
    if (!best.header) return;
    retain_version(&best);
    if (best.header->is_unterminated) retain_all(group); /* it may yet prove to be truncated */
    if (!source && valid.header && best.header->status != SL_ROW_VALID)
        retain_version(&valid); /* for partial_groups.h */
    /* The newer snapshots must still show that they have the key. */
    for (size_t i = 0; source && best.header->rank == SL_VERSION_FALLBACK && i < group->count; i++) {
        const sl_version version = sl_decode_version(group->records[i]);
        if (get_class(dedup, &version) == source && version.header->sequence > best.header->sequence)
            retain_version(&version);
    }
}

static void retain_best_versions(const sl_deduplicator *dedup, const sl_key_group *group) {
    const sl_rules *rules = &dedup->plan->table->rules;
    retain_best_of_class(dedup, group, nullptr);
    for (size_t i = 0; i < rules->source_count; i++)
        if (rules->sources[i]->mode == SL_MODE_SNAPSHOT) retain_best_of_class(dedup, group, rules->sources[i]);
}

static bool have_same_printed_key(const sl_deduplicator *dedup, const sl_version *a, const sl_version *b,
                                  sl_arena *arena) {
    if (sl_text_equal(sl_version_get_text(a), sl_version_get_text(b))) return true;
    return a->header->status == SL_ROW_VALID &&
           sl_text_equal(sl_version_join_cells(a, dedup->plan->key_indexes, arena),
                         sl_version_join_cells(b, dedup->plan->key_indexes, arena));
}

/* Whether the findings of `later` repeat those of `version`, and are unresolved whenever those are. */
static bool is_repeated_by(const sl_deduplicator *dedup, const sl_version *version, const sl_version *later,
                           sl_arena *arena) {
    if (version->header->status != later->header->status ||
        version->header->latest_unknown != later->header->latest_unknown || later->header->is_unterminated ||
        get_class(dedup, version) || get_class(dedup, later) ||
        sl_get_run_number(get_input(dedup, version)) == sl_get_run_number(get_input(dedup, later)))
        return false;
    const sl_text latest = sl_version_get_latest(version);
    const int order = sl_text_compare(latest, sl_version_get_latest(later));
    return (dedup->history ? order == 0 && latest.len : order <= 0) &&
           sl_text_equal(sl_version_get_finding_bytes(dedup, version), sl_version_get_finding_bytes(dedup, later)) &&
           have_same_printed_key(dedup, version, later, arena);
}

static bool is_alone_in_input(const sl_key_group *group, size_t index) {
    const uint32_t input_index = sl_decode_version(group->records[index]).header->input_index;
    return (!index || sl_decode_version(group->records[index - 1]).header->input_index != input_index) &&
           (index + 1 == group->count ||
            sl_decode_version(group->records[index + 1]).header->input_index != input_index);
}

/* The records must be in the order of their sequences. */
static void retain_findings(const sl_deduplicator *dedup, const sl_key_group *group, sl_arena *arena) {
    size_t later_copy_count = 0;
    for (size_t i = group->count; i--;) {
        const sl_version version = sl_decode_version(group->records[i]);
        bool is_repeated = version.header->has_findings && i + 1 < group->count && is_alone_in_input(group, i) &&
                           is_alone_in_input(group, i + 1);
        if (is_repeated) {
            const sl_version later = sl_decode_version(group->records[i + 1]);
            is_repeated = is_repeated_by(dedup, &version, &later, arena);
        }
        later_copy_count = is_repeated ? later_copy_count + 1 : 0;
        if (version.header->has_findings && later_copy_count < RETAINED_COPY_COUNT &&
            !get_input(dedup, &version)->scan->is_background)
            retain_version(&version);
    }
}

static bool is_contested(const sl_deduplicator *dedup, const sl_version *version) {
    const uint64_t sequence = version->header->sequence;
    return dedup->contested_versions.count &&
           sl_map_find(&dedup->contested_versions, sl_make_text((const char *)&sequence, sizeof sequence));
}

/* Whether its place among the versions of its group still matters. */
static bool is_ranked_in_group(const sl_deduplicator *dedup, const sl_version *version) {
    const sl_input *input = get_input(dedup, version);
    return sl_replaces_groups(&dedup->grouping) && !input->scan->snapshot_age &&
           (!version->header->is_obsolete || sl_is_snapshot(input));
}

/* An orphan is flagged as unterminated only once it has its parent. */
static bool may_be_unterminated(const sl_input *input, const sl_version_header *header) {
    return header->is_unterminated ||
           (header->status == SL_ROW_ORPHAN && header->line == input->entry->unterminated_line);
}

/* Whether the older snapshots' versions are replaced only until the next snapshot, which may fall back on them. */
static bool hides_fallback(const sl_deduplicator *dedup, const sl_version *version) {
    const sl_input *input = get_input(dedup, version);
    return sl_is_snapshot(input) && !input->scan->snapshot_age && sl_is_replaced_or_obsolete(version->header) &&
           (version->header->status >= SL_ROW_REJECTED || version->header->is_unterminated);
}

static void mark_keyless_version(const sl_deduplicator *dedup, const sl_key_group *group) {
    const sl_version version = sl_decode_version(group->records[0]);
    const sl_input_scan *scan = get_input(dedup, &version)->scan;
    const bool is_unneeded = scan->snapshot_age && !dedup->history  ? version.header->rank == SL_VERSION_REPLACED
                             : sl_replaces_groups(&dedup->grouping) ? !is_ranked_in_group(dedup, &version)
                                                                    : group->is_redundant && !dedup->plan->key.count;
    if (!is_unneeded || (version.header->has_findings && !scan->is_background) || is_contested(dedup, &version))
        retain_version(&version);
}

void sl_mark_retained_versions(const sl_deduplicator *dedup, const sl_key_group *group, sl_history_steps steps,
                               sl_arena *arena) {
    if (sl_decode_version(group->records[0]).header->keyless) {
        mark_keyless_version(dedup, group);
        return;
    }
    if (!steps.count) retain_best_versions(dedup, group);
    for (const sl_history_step *step = steps.items; step && step < steps.items + steps.count; step++) {
        retain_best_versions(dedup, &step->group);
        if (step->winner.header) retain_version(&step->winner);
        if (step->last_seen) sl_get_mutable_header(step->last_seen)->is_retained = true;
    }
    sl_sort_by_sequence(group->records, group->count);
    retain_findings(dedup, group, arena);
    bool precedes_unterminated = false, precedes_unterminated_change = false;
    for (size_t i = group->count; i--;) {
        const sl_version version = sl_decode_version(group->records[i]);
        const sl_input *input = get_input(dedup, &version);
        const bool is_gone = input->scan->is_background && version.header->rank == SL_VERSION_REPLACED;
        const bool is_unterminated = may_be_unterminated(input, version.header) && !is_gone;
        precedes_unterminated |= is_unterminated;
        precedes_unterminated_change |= is_unterminated && !sl_is_snapshot(input);
        if (precedes_unterminated || is_ranked_in_group(dedup, &version)) retain_version(&version);
        /* A row that another source's last row is compared with has its rank from all the newer snapshots. */
        if (is_contested(dedup, &version) || hides_fallback(dedup, &version) ||
            (precedes_unterminated_change && version.header->rank == SL_VERSION_FALLBACK && sl_is_snapshot(input)))
            retain_all(group);
    }
    /* A tie is a conflict, may become one when a parent arrives, and shows that a later conflict is not new. */
    sl_key_group tie;
    for (size_t cursor = 0; (tie = sl_find_next_tie(dedup, group, &cursor)).count;) {
        bool is_background = true;
        for (size_t i = 0; i < tie.count; i++)
            is_background &= dedup->inputs[sl_decode_version(tie.records[i]).header->input_index].scan->is_background;
        if (!is_background) retain_all(&tie);
    }
}
