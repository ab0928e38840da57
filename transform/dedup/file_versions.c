/* What a version must be compared with depends on which earlier ones are held. One pass over the sorted rows compares
 * every version with two predictions of that, and passes repeat until each had the right one. Their number therefore
 * does not grow with the number of held versions. */
#include "transform/dedup/file_versions.h"

#include <inttypes.h>

#include "base/memory.h"
#include "transform/dedup/key_group_iterator.h"

enum { PREDICTION_COUNT = 2 };

typedef struct {
    /* The last version that seems complete, and the last one of which another lacked rows. Each may be SL_NO_INPUT. */
    int32_t bases[PREDICTION_COUNT];
    int32_t last_version; /* under its name; SL_NO_INPUT if the input is not compared */
    bool is_incomplete;
} version_state;

typedef struct {
    uint64_t valid_count, matched_counts[PREDICTION_COUNT];
    uint32_t first_missing_line; /* in the base; set only for the last version, since only its hold is a finding */
    /* Of the current set of identical rows; otherwise 0. */
    uint64_t row_count, valid_row_count;
} version_counts;

typedef struct {
    sl_deduplicator *dedup;
    version_state *versions; /* by input */
    version_counts *counts;  /* by worker, then by input */
} comparison;

void sl_find_first_versions(sl_scanner *scanner) {
    sl_map indexes = {};
    for (const sl_input *input = scanner->inputs; input && input < scanner->inputs + scanner->input_count; input++) {
        const sl_digest name = sl_digest_combine_string(sl_digest_combine_string((sl_digest){}, input->file),
                                                        input->source ? input->source->name : nullptr);
        const sl_text key = sl_make_text((const char *)&name, sizeof name);
        sl_map_add(&indexes, key, sl_make_text((const char *)&input->index, sizeof input->index));
        input->scan->merge_set = input->scan->first_version = sl_map_get_id(sl_map_find(&indexes, key));
    }
    sl_map_free(&indexes);
}

void sl_find_successors(sl_deduplicator *dedup) {
    const sl_input **last_inputs = sl_alloc(dedup->input_count, sizeof *last_inputs);
    for (const sl_input *input = dedup->inputs; input && input < dedup->inputs + dedup->input_count; input++) {
        dedup->successors[input->index] = SL_NO_INPUT;
        if (!input->source || sl_is_snapshot(input) || input->scan->state == SL_INPUT_HELD) continue;
        const sl_input **last = &last_inputs[input->scan->first_version];
        if (*last) dedup->successors[(*last)->index] = (int32_t)input->index;
        *last = input;
    }
    free(last_inputs);
}

static void lower_line(uint32_t *line, uint32_t other) {
    if (!*line || (other && other < *line)) *line = other;
}

/* A rejected row may be missing: that is how it is corrected. */
static void count_matched_rows(void *context, size_t worker, const sl_record **records, size_t count) {
    const comparison *c = context;
    version_counts *counts = &c->counts[worker * c->dedup->input_count];
    for (size_t i = 0; i < count; i++) {
        const sl_version_header header = *sl_decode_version(records[i]).header;
        version_counts *own = &counts[header.input_index];
        own->row_count++;
        own->valid_row_count +=
            header.status == SL_ROW_VALID && !(c->dedup->plan->table->rules.distinct && own->valid_row_count);
    }
    for (size_t i = 0; i < count; i += counts[sl_decode_version(records[i]).header->input_index].row_count) {
        const sl_version_header header = *sl_decode_version(records[i]).header;
        const version_state *version = &c->versions[header.input_index];
        version_counts *own = &counts[header.input_index];
        if (version->last_version == SL_NO_INPUT) continue;
        own->valid_count += own->valid_row_count;
        for (size_t p = 0; p < PREDICTION_COUNT; p++)
            if (version->bases[p] != SL_NO_INPUT)
                own->matched_counts[p] += SL_MIN(own->row_count, counts[version->bases[p]].valid_row_count);
        version_counts *last = &counts[version->last_version];
        if (c->versions[version->last_version].bases[0] == (int32_t)header.input_index &&
            last->row_count < own->valid_row_count)
            lower_line(&last->first_missing_line, header.line);
    }
    for (size_t i = 0; i < count; i++) {
        version_counts *own = &counts[sl_decode_version(records[i]).header->input_index];
        own->row_count = own->valid_row_count = 0;
    }
}

/* Leaves the sums in the first worker's counts. */
static bool count_rows(comparison *c, sl_error *err) {
    const size_t input_count = c->dedup->input_count, total_count = c->dedup->run->thread_count * input_count;
    memset(c->counts, 0, total_count * sizeof *c->counts);
    if (!sl_visit_key_groups(c->dedup, &(sl_key_group_visitor){.context = c, .visit_duplicates = count_matched_rows},
                             err))
        return false;
    for (size_t i = input_count; i < total_count; i++) {
        version_counts *sum = &c->counts[i % input_count];
        sum->valid_count += c->counts[i].valid_count;
        for (size_t p = 0; p < PREDICTION_COUNT; p++) sum->matched_counts[p] += c->counts[i].matched_counts[p];
        lower_line(&sum->first_missing_line, c->counts[i].first_missing_line);
    }
    return true;
}

static uint64_t count_missing_rows(const comparison *c, int32_t index, size_t prediction) {
    const int32_t base = c->versions[index].bases[prediction];
    return base == SL_NO_INPUT ? 0 : c->counts[base].valid_count - c->counts[index].matched_counts[prediction];
}

/* Updates the predictions for the versions after `first`. Returns whether all were right. */
static bool update_predictions(comparison *c, int32_t first) {
    const int32_t *successors = c->dedup->successors;
    int32_t base = first, last_lacked = SL_NO_INPUT;
    bool were_right = true;
    for (int32_t i = successors[first]; i != SL_NO_INPUT; i = successors[i]) {
        version_state *version = &c->versions[i];
        were_right &= version->bases[0] == base;
        version->is_incomplete =
            count_missing_rows(c, i, 0) || (version->bases[0] != base && count_missing_rows(c, i, 1));
        version->bases[0] = base;
        version->bases[1] = last_lacked;
        if (version->is_incomplete) last_lacked = base;
        else base = i;
    }
    return were_right;
}

static void hold_for_missing_rows(sl_scanner *scanner, const sl_input *input) {
    const sl_input_summary *summary = &input->scan->summary;
    const uint32_t line = summary->first_missing_line;
    sl_cause cause = {
        .rule = "conflict",
        .message = sl_arena_printf(&scanner->arena,
                                   "it came again without %" PRIu64
                                   " of its rows%s, and %s has no key by which to tell what replaces them",
                                   summary->missing_row_count,
                                   line ? sl_arena_printf(&scanner->arena, ", the first from line %" PRIu32, line) : "",
                                   scanner->plan->table->label),
        .fix = sl_arena_printf(&scanner->arena,
                               "Under [source] in %s, add \"mode = snapshot\" if the newest file is the whole truth, "
                               "or \"mode = changes\" if its rows add to the earlier ones.",
                               input->source->file)};
    const sl_input *base = &scanner->inputs[summary->base_input_index];
    if (!sl_digest_equal(input->entry->options_digest, base->entry->options_digest))
        cause.fix =
            "Its earlier version was read with another encoding, sheet or header. If this one has all the rows, "
            "drop both with stage --forget FILE --every-version, and then rename the export.";
    sl_hold_input(scanner, input, cause, (sl_example){});
}

/* Predicts that no version is held. Returns whether there is any to compare. */
static bool init_predictions(comparison *c) {
    const sl_deduplicator *dedup = c->dedup;
    bool has_versions = false;
    for (int32_t i = (int32_t)dedup->input_count; i--;) {
        const int32_t next = dedup->successors[i];
        c->versions[i] = (version_state){.bases = {SL_NO_INPUT, SL_NO_INPUT}, .last_version = SL_NO_INPUT};
        if (next == SL_NO_INPUT || dedup->inputs[next].scan->saved || dedup->inputs[i].source->mode != SL_MODE_UNSET)
            continue;
        if (dedup->successors[next] == SL_NO_INPUT) c->versions[next].last_version = next;
        c->versions[i].last_version = c->versions[next].last_version;
        c->versions[next].bases[0] = i;
        has_versions = true;
    }
    return has_versions;
}

/* The versions that a checkpoint covers are not compared again. */
static void restore_holds(sl_deduplicator *dedup) {
    for (const sl_input *input = dedup->inputs; input < dedup->inputs + dedup->input_count; input++) {
        sl_input_scan *scan = input->scan;
        if (!scan->saved || !scan->summary.missing_row_count || scan->state != SL_INPUT_SCANNED) continue;
        if (dedup->successors[input->index] != SL_NO_INPUT) scan->summary.first_missing_line = 0;
        hold_for_missing_rows(dedup->scanner, input);
    }
    sl_find_successors(dedup);
}

bool sl_hold_incomplete_versions(sl_deduplicator *dedup, sl_error *err) {
    sl_find_successors(dedup);
    if (dedup->plan->key.count) return true;
    restore_holds(dedup);
    comparison c = {dedup, sl_alloc(dedup->input_count, sizeof *c.versions),
                    sl_alloc(dedup->run->thread_count * dedup->input_count, sizeof *c.counts)};
    bool ok = true;
    for (bool is_done = !init_predictions(&c); !is_done && (ok = count_rows(&c, err));) {
        is_done = true;
        for (int32_t i = 0; i < (int32_t)dedup->input_count; i++)
            if (c.versions[i].last_version != SL_NO_INPUT && c.versions[i].bases[0] == SL_NO_INPUT)
                is_done &= update_predictions(&c, i);
    }
    for (int32_t i = 0; ok && i < (int32_t)dedup->input_count; i++) {
        if (!c.versions[i].is_incomplete) continue;
        sl_input_summary *summary = &dedup->inputs[i].scan->summary;
        summary->missing_row_count = count_missing_rows(&c, i, 0);
        summary->base_input_index = (uint32_t)c.versions[i].bases[0];
        summary->first_missing_line = c.counts[i].first_missing_line;
        hold_for_missing_rows(dedup->scanner, &dedup->inputs[i]);
    }
    free(c.versions);
    free(c.counts);
    return ok;
}
