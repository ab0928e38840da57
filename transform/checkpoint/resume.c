#include "transform/checkpoint/resume.h"

#include "transform/scan/saved_scan.h"

bool sl_resume_inputs(sl_scanner *scanner, sl_checkpoint *checkpoint, sl_error *err) {
    const sl_checkpoint_index *index = &checkpoint->index;
    const sl_input *inputs = scanner->inputs;
    const size_t count = index->input_count;
    bool is_prefix =
        count == scanner->input_count ||
        (count < scanner->input_count && sl_get_run_number(&inputs[count - 1]) < sl_get_run_number(&inputs[count]));
    for (size_t i = 0; is_prefix && i < count; i++)
        is_prefix = sl_digest_equal(index->scans[i].digest, sl_digest_input(&inputs[i]));
    if (!is_prefix)
        return sl_checkpoint_abandon(checkpoint, "an earlier file was dropped, held back, staged again or regrouped",
                                     err);
    for (size_t i = 0; i < count; i++) inputs[i].scan->saved = &index->scans[i];
    for (size_t id = 0; id < index->cause_count; id++) sl_causes_add(scanner->causes, index->causes[id]);
    /* The covered snapshots are restored, and any other may be the last that has a key. */
    scanner->scans_all_snapshots = true;
    return true;
}

static bool replay_read_sets(const sl_scanner *scanner, sl_checkpoint *checkpoint, sl_parent_change *changes,
                             sl_error *err) {
    const sl_checkpoint_blocks blocks = checkpoint->index.read_sets;
    sl_buffer chunk = {}, no_lines = {};
    bool ok = true;
    for (const sl_checkpoint_block *block = blocks.items; ok && block < blocks.items + blocks.count; block++)
        ok = sl_checkpoint_read_block(checkpoint, block, &chunk, &no_lines, err) &&
             (sl_read_set_replay(scanner->read_sets[block->probe_index], sl_buffer_to_text(&chunk), changes) ||
              sl_checkpoint_abandon(checkpoint, SL_CHANGED_PARENT_REASON, err)) &&
             sl_index_check_error(scanner->indexes[block->probe_index], err);
    sl_buffer_free(&chunk);
    sl_buffer_free(&no_lines);
    return ok;
}

static void require_all_keys(const sl_input *input) {
    input->scan->must_rescan |= input->scan->saved && input->scan->saved->summary.lacks_keys;
}

/* Two versions of a file are compared again if either has changed, which takes all their keys. With groups, the keys
 * that stay depend on every file's valid rows. */
static void select_compared_versions(sl_scanner *scanner, bool has_parent_change) {
    const sl_input *end = scanner->inputs + scanner->input_count;
    const sl_input **last_versions = sl_arena_alloc(&scanner->arena, scanner->input_count, sizeof *last_versions);
    bool *has_new_version = sl_arena_alloc(&scanner->arena, scanner->input_count, sizeof *has_new_version);
    for (const sl_input *input = scanner->inputs; input < end; input++) {
        sl_input_scan *scan = input->scan;
        if (sl_is_snapshot(input) || (scan->saved && scan->saved->state != SL_INPUT_SCANNED)) continue;
        const sl_input *previous = last_versions[scan->first_version];
        last_versions[scan->first_version] = input;
        has_new_version[scan->first_version] = !scan->saved;
        scan->must_recount = previous && (sl_has_changed(previous) || sl_has_changed(input) ||
                                          (has_parent_change && scanner->plan->group_indexes.count &&
                                           sl_get_run_number(input) == sl_get_run_number(end - 1)));
        if (!scan->must_recount) continue;
        require_all_keys(previous);
        require_all_keys(input);
    }
    /* A version that is held only after that comparison takes part in it. */
    for (const sl_input *input = scanner->inputs; input < end && input->scan->saved; input++) {
        const sl_saved_scan *saved = input->scan->saved;
        input->scan->must_rescan |= has_new_version[input->scan->first_version] && saved->state == SL_INPUT_HELD &&
                                    !saved->result.hold && !saved->summary.missing_row_count;
    }
}

/* Without a key, whether a version of a file is held back depends on the valid rows of the one before. */
static bool affects_other_versions(const sl_scanner *scanner, const sl_input *input) {
    const sl_input *end = scanner->inputs + scanner->input_count;
    if (scanner->plan->key.count || input->source->mode != SL_MODE_UNSET) return false;
    for (const sl_input *later = input + 1; later < end && later->scan->saved; later++)
        if (later->scan->first_version == input->scan->first_version) return true;
    return input->scan->saved->summary.missing_row_count;
}

/* A row of an old snapshot that gets its parent wins if each newer snapshot has its key in a rejected row. */
static void require_rejected_keys(const sl_scanner *scanner, const sl_source *source) {
    bool follows_late_parents = false;
    for (const sl_input *input = scanner->inputs; input < scanner->inputs + scanner->input_count; input++) {
        const sl_input_scan *scan = input->scan;
        if (input->source != source || !scan->saved) continue;
        if (follows_late_parents && scan->saved->result.stats.has_findings) require_all_keys(input);
        follows_late_parents |= scan->parent_change != SL_NO_PARENT_CHANGE;
    }
}

/* A changed row may start to differ from an equal one of its run, which the checkpoint has dropped. */
static void extend_to_runs(const sl_input *inputs, size_t count, sl_parent_change *changes) {
    for (size_t start = 0, end = 0; start < count; start = end) {
        bool has_changed_lookup = false;
        for (; end < count && sl_get_run_number(&inputs[end]) == sl_get_run_number(&inputs[start]); end++)
            has_changed_lookup |= changes[end] == SL_CHANGED_LOOKUP;
        for (size_t i = start; has_changed_lookup && i < end; i++) changes[i] = SL_CHANGED_LOOKUP;
    }
}

bool sl_resume_searches(sl_scanner *scanner, sl_checkpoint *checkpoint, sl_error *err) {
    const size_t count = checkpoint->index.input_count;
    sl_parent_change *changes = sl_arena_alloc(&scanner->arena, count, sizeof *changes);
    if (!replay_read_sets(scanner, checkpoint, changes, err)) return false;
    extend_to_runs(scanner->inputs, count, changes);
    size_t changed_count = 0, changed_lookup_count = 0;
    for (const sl_input *input = scanner->inputs; input < scanner->inputs + count; input++) {
        if (!(input->scan->parent_change = changes[input->index])) continue;
        input->scan->must_rescan = true;
        changed_count++;
        changed_lookup_count += changes[input->index] == SL_CHANGED_LOOKUP;
        if (affects_other_versions(scanner, input))
            return sl_checkpoint_abandon(checkpoint, "a parent came late for a file that came again", err);
    }
    if (changed_lookup_count == count) return sl_checkpoint_abandon(checkpoint, SL_CHANGED_PARENT_REASON, err);
    const sl_rules *rules = &scanner->plan->table->rules;
    for (size_t i = 0; i < rules->source_count; i++) {
        if (rules->sources[i]->mode != SL_MODE_SNAPSHOT) continue;
        /* A changed key would change which snapshots have it, and the checkpoint lacks most of those. */
        if (changed_lookup_count) return sl_checkpoint_abandon(checkpoint, SL_CHANGED_PARENT_REASON, err);
        require_rejected_keys(scanner, rules->sources[i]);
    }
    select_compared_versions(scanner, changed_count);
    return true;
}

bool sl_is_checkpoint_current(const sl_scanner *scanner) {
    for (size_t i = 0; i < scanner->input_count; i++)
        if (sl_has_changed(&scanner->inputs[i])) return false;
    return true;
}
