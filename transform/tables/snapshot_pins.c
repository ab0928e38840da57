#include "transform/tables/snapshot_pins.h"

#include "transform/io/internal_csv.h"

typedef struct {
    sl_transform *transform;
    const sl_table_stats *stats; /* of the child whose findings are read */
    const sl_table *parent;
    const sl_map *evicted_keys;
} pin_search;

static bool pin_parents(void *context, size_t, const sl_splitter *batch, size_t row_count, sl_arena *arena,
                        sl_error *) {
    const pin_search *s = context;
    const sl_stored_finding *findings = sl_findings_read(batch, row_count, arena);
    for (const sl_stored_finding *finding = findings; finding < findings + row_count; finding++) {
        if (finding->state != SL_FINDING_ACTIVE || finding->cause_id >= s->stats->cause_count ||
            !sl_map_find(s->evicted_keys, finding->value))
            continue;
        const sl_cause cause = s->stats->causes[finding->cause_id];
        if (cause.parent_key_id == SL_TABLE_KEY_ID && strcmp(cause.parent, s->parent->label) == 0)

            sl_map_add(&s->transform->pins[s->parent->index], finding->value, SL_TEXT(""));
    }
    return true;
}

bool sl_pin_referenced_rows(sl_transform *transform, sl_error *err) {
    const size_t count = transform->project->table_count;
    for (size_t parent = 0; parent < count; parent++)
        for (size_t child = 0; transform->results[parent].evicted_keys.count && child < count; child++) {
            const sl_table_result *child_result = &transform->results[child];
            pin_search s = {transform, &child_result->stats, &transform->project->tables[parent],
                            &transform->results[parent].evicted_keys};
            if (!sl_read_table_file(&child_result->findings.file,
                                    (sl_csv_consumer){.context = &s, .process_batch = pin_parents}, err))
                return false;
        }
    return true;
}
