#include "transform/findings/repeated_findings.h"

#include "base/memory.h"

/* Starts a record's payload, at any alignment. The value, key and detail follow. */
typedef struct [[gnu::packed, gnu::may_alias]] {
    uint64_t sequence;
    uint32_t input_index, line, rank, cause_id, attempt, winner_input_index;
    uint32_t value_len, key_len, detail_len;
    uint8_t state;
    bool is_counted_orphan;
} copy_header;

/* The nth copies of all inputs so far. */
typedef struct {
    const copy_header *reported; /* NULL while there are only copies that are not reported */
    uint32_t first_input_index;
} occurrence;

typedef struct {
    sl_findings *findings;
    sl_finding_input *inputs;
    const sl_cause *causes; /* by id */
} collapse_state;

bool sl_add_finding_copy(sl_sorter *copies, size_t worker, const sl_stored_finding *finding, sl_error *err) {
    const sl_text value = finding->value, key = finding->key, detail = finding->detail;
    char *out = sl_sorter_add(copies, worker, sl_make_text((const char *)&finding->identity, sizeof finding->identity),
                              sizeof(copy_header) + value.len + key.len + detail.len, err);
    if (!out) return false;
    *(copy_header *)out = (copy_header){.sequence = finding->sequence,
                                        .input_index = finding->input_index,
                                        .line = finding->line,
                                        .rank = finding->rank,
                                        .cause_id = finding->cause_id,
                                        .attempt = finding->attempt,
                                        .winner_input_index = finding->winner_input_index,
                                        .value_len = value.len,
                                        .key_len = key.len,
                                        .detail_len = detail.len,
                                        .state = (uint8_t)finding->state,
                                        .is_counted_orphan = finding->is_counted_orphan};
    out = sl_put_bytes(out + sizeof(copy_header), value.data, value.len);
    sl_put_bytes(sl_put_bytes(out, key.data, key.len), detail.data, detail.len);
    return true;
}

static const copy_header *get_header(const sl_record *record) {
    return (const copy_header *)sl_record_get_payload(record).data;
}

static int compare_locations(const void *a, const void *b) {
    const copy_header *left = get_header(*(const sl_record *const *)a),
                      *right = get_header(*(const sl_record *const *)b);
    if (left->input_index != right->input_index) return left->input_index < right->input_index ? -1 : 1;
    if (left->sequence != right->sequence) return left->sequence < right->sequence ? -1 : 1;
    return (left->rank > right->rank) - (left->rank < right->rank);
}

/* Copies with one result do not repeat each other: rows of one file or snapshot, or whole files of one run. */
static uint32_t get_delivery_id(const collapse_state *s, const copy_header *copy) {
    const sl_finding_input *input = &s->inputs[copy->input_index];
    return copy->line ? input->first_part_index : input->run_number;
}

static bool is_rejection(const collapse_state *s, const copy_header *copy) {
    return s->causes[copy->cause_id].action == SL_REJECTED;
}

static void close_orphan(const collapse_state *s, const copy_header *copy) {
    if (copy->is_counted_orphan) s->inputs[copy->input_index].closed_orphan_count++;
}

static void add_copy(const collapse_state *s, occurrence *o, const copy_header *copy) {
    if (copy->state == SL_FINDING_UNREPORTED || s->inputs[copy->input_index].is_old_snapshot) return;
    const copy_header *dropped = o->reported;
    o->reported = copy;
    if (!dropped) return;
    /* A fault that returns after a file in between had corrected it is new again. */
    if (copy->state == SL_FINDING_ACTIVE && dropped->winner_input_index > dropped->input_index &&
        dropped->winner_input_index < copy->input_index)
        o->first_input_index = copy->input_index;
    /* By `latest`, the later file may have the older version. */
    if (dropped->state == SL_FINDING_ACTIVE && copy->state == SL_FINDING_OUTDATED) {
        o->reported = dropped;
        dropped = copy;
    }
    if (!is_rejection(s, dropped)) return;
    s->inputs[dropped->input_index].repeated_count++;
    close_orphan(s, dropped);
}

static bool report_occurrence(const collapse_state *s, size_t worker, occurrence o, sl_error *err) {
    const copy_header *copy = o.reported;
    if (!copy) return true;
    const bool is_corrected = is_rejection(s, copy) && s->inputs[copy->input_index].is_corrected;
    if (is_corrected) close_orphan(s, copy);
    const char *texts = (const char *)(copy + 1);
    const sl_stored_finding finding = {.input_index = copy->input_index,
                                       .line = copy->line,
                                       .sequence = copy->sequence,
                                       .rank = copy->rank,
                                       .cause_id = copy->cause_id,
                                       .state = is_corrected ? SL_FINDING_SUPERSEDED : (sl_finding_state)copy->state,
                                       .input_age = copy->input_index - o.first_input_index,
                                       .value = sl_make_text(texts, copy->value_len),
                                       .key = sl_make_text(texts + copy->value_len, copy->key_len),
                                       .detail =
                                           sl_make_text(texts + copy->value_len + copy->key_len, copy->detail_len)};
    return sl_findings_add(s->findings, worker, &finding, err);
}

/* `records` have one identity. Returns the number of `occurrences` that they form. */
static size_t match_copies(const collapse_state *s, const sl_record **records, size_t count, occurrence *occurrences) {
    if (count > 1) qsort(records, count, sizeof *records, compare_locations);
    size_t occurrence_count = 0, nth = 0;
    const copy_header *previous = nullptr;
    for (size_t i = 0; i < count; i++) {
        const copy_header *copy = get_header(records[i]);
        const sl_finding_input *input = &s->inputs[copy->input_index];
        if (input->is_ignored || (input->is_old_snapshot && copy->line && copy->attempt != input->attempt)) continue;
        nth = previous && get_delivery_id(s, previous) == get_delivery_id(s, copy) ? nth + 1 : 0;
        if (nth == occurrence_count)
            occurrences[occurrence_count++] = (occurrence){.first_input_index = copy->input_index};
        add_copy(s, &occurrences[nth], copy);
        previous = copy;
    }
    return occurrence_count;
}

static bool collapse_slice(void *context, size_t worker, const sl_record **records, size_t count, sl_error *err) {
    const collapse_state *s = context;
    occurrence *occurrences = sl_alloc(count, sizeof *occurrences);
    bool ok = true;
    for (size_t start = 0, end = 0; ok && start < count; start = end) {
        const sl_text identity = sl_record_get_key(records[start]);
        while (++end < count && sl_text_equal(sl_record_get_key(records[end]), identity)) continue;
        const size_t occurrence_count = match_copies(s, records + start, end - start, occurrences);
        for (size_t i = 0; ok && i < occurrence_count; i++) ok = report_occurrence(s, worker, occurrences[i], err);
    }
    free(occurrences);
    return ok;
}

bool sl_collapse_findings(sl_findings *findings, sl_causes *causes, sl_finding_input *inputs, sl_error *err) {
    sl_sorter *copies = sl_findings_get_copies(findings);
    if (!copies) return true;
    sl_cause *items = sl_alloc(sl_causes_get_count(causes), sizeof *items);
    for (uint32_t id = 0; id < sl_causes_get_count(causes); id++) items[id] = sl_causes_get(causes, id);
    collapse_state s = {.findings = findings, .inputs = inputs, .causes = items};
    const bool ok = sl_sorter_drain(
        copies, &(sl_slice_consumer){.context = &s, .process_slice = collapse_slice, .is_last_pass = true}, err);
    free(items);
    return ok;
}
