#include "transform/tables/stats_json.h"

/* jansson passes `I` as a json_int_t, which has the representation of the uint64_t counters. */
static_assert(sizeof(json_int_t) == sizeof(uint64_t));

static json_t *cause_to_json(const sl_cause *c) {
    return json_pack("[i ssssss i]", c->action, c->table, c->rule, c->column, c->message, c->fix, c->parent,
                     c->parent_key_id);
}

static bool cause_from_json(json_t *json, sl_cause *c) {
    return json_unpack(json, "[i ssssss i]", &c->action, &c->table, &c->rule, &c->column, &c->message, &c->fix,
                       &c->parent, &c->parent_key_id) == 0 &&
           c->action <= SL_WARNED;
}

static json_t *input_to_json(const sl_input_stats *input) {
    const sl_hold *hold = input->hold;
    json_t *held = hold ? json_pack("[o o i]", cause_to_json(&hold->cause),
                                    json_stringn_nocheck(hold->value.data, hold->value.len), hold->line)
                        : json_null();
    return json_pack("[o s?s? b III]", held, input->decimal, input->dates, input->is_old_snapshot, input->read_count,
                     input->vanished_key_count, input->excess_orphan_count);
}

static bool input_from_json(json_t *json, sl_arena *arena, sl_input_stats *input) {
    json_t *held = nullptr, *decimal = nullptr, *dates = nullptr, *cause = nullptr;
    int is_old_snapshot = 0;
    if (json_unpack(json, "[o oo b III]", &held, &decimal, &dates, &is_old_snapshot, &input->read_count,
                    &input->vanished_key_count, &input->excess_orphan_count) != 0)
        return false;
    input->decimal = json_string_value(decimal);
    input->dates = json_string_value(dates);
    input->is_old_snapshot = is_old_snapshot;
    if (json_is_null(held)) return true;
    sl_hold *hold = sl_arena_alloc(arena, 1, sizeof *hold);
    const char *value = "";
    const bool ok = json_unpack(held, "[o s i]", &cause, &value, &hold->line) == 0;
    hold->value = sl_text_from_cstr(value);
    input->hold = hold;
    return ok && cause_from_json(cause, &hold->cause);
}

json_t *sl_table_stats_to_json(const sl_table_stats *stats) {
    json_t *inputs = json_array(), *columns = json_array(), *causes = json_array();
    for (size_t i = 0; i < stats->input_count; i++) json_array_append_new(inputs, input_to_json(&stats->inputs[i]));
    for (size_t i = 0; i < stats->column_count; i++) {
        const sl_column_stats *c = &stats->columns[i];
        json_array_append_new(columns, json_pack("[ss s?s? I]", c->name, c->type, c->min, c->max, c->null_count));
    }
    for (size_t i = 0; i < stats->cause_count; i++) json_array_append_new(causes, cause_to_json(&stats->causes[i]));
    const sl_row_counts *n = &stats->counts;
    return json_pack("[IIII II ooo s]", n->kept, n->duplicate, n->filtered, n->rejected, stats->valid_count,
                     stats->rounded_count, inputs, columns, causes, stats->applied_corrections);
}

bool sl_table_stats_from_json(json_t *json, sl_arena *arena, sl_table_stats *out) {
    json_t *inputs = nullptr, *columns = nullptr, *causes = nullptr, *min = nullptr, *max = nullptr;
    sl_row_counts *n = &out->counts;
    bool ok =
        json_unpack(json, "[IIII II ooo s]", &n->kept, &n->duplicate, &n->filtered, &n->rejected, &out->valid_count,
                    &out->rounded_count, &inputs, &columns, &causes, &out->applied_corrections) == 0;
    for (size_t i = 0; ok && i < json_array_size(inputs); i++)
        ok = input_from_json(json_array_get(inputs, i), arena, SL_ARENA_APPEND(arena, out->inputs, out->input_count));
    for (size_t i = 0; ok && i < json_array_size(columns); i++) {
        sl_column_stats *c = SL_ARENA_APPEND(arena, out->columns, out->column_count);
        ok = json_unpack(json_array_get(columns, i), "[ss oo I]", &c->name, &c->type, &min, &max, &c->null_count) == 0;
        c->min = json_string_value(min);
        c->max = json_string_value(max);
    }
    for (size_t i = 0; ok && i < json_array_size(causes); i++)
        ok = cause_from_json(json_array_get(causes, i), SL_ARENA_APPEND(arena, out->causes, out->cause_count));
    return ok;
}
