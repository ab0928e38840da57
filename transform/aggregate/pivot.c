#include "transform/aggregate/pivot.h"

#include "base/memory.h"
#include "base/utf8.h"

enum { MAX_NAME_BYTES = 63, SUFFIX_DIGITS = 8 }; /* PostgreSQL truncates longer names */

typedef struct {
    sl_text key, text;
    uint32_t index;
    const char *identifier; /* `text`, reduced to the characters of a column name */
} pivot_value;

typedef struct {
    sl_scanner *scanner;
    sl_arena *arena;
    sl_map used_names; /* folded names */
} naming_state;

static bool is_output_rule(const sl_rule *rule) { return rule->entry->name[0] != '_'; }

bool sl_pivot_get_index(sl_pivot *pivot, const sl_plan *plan, sl_text key, sl_text text, uint32_t *index,
                        sl_error *err) {
    const sl_record *known = sl_map_find(&pivot->values, key);
    *index = known ? sl_map_get_id(known) : (uint32_t)pivot->values.count;
    if (known) return true;
    size_t output_count = 0;
    for (size_t i = 0; i < plan->results.count; i++) output_count += is_output_rule(&plan->results.items[i]);
    const size_t max_count = (SL_MAX_PIVOT_COLUMNS - SL_MIN(plan->row.count, (size_t)SL_MAX_PIVOT_COLUMNS)) /
                             SL_MAX(output_count, (size_t)1);
    const sl_config_entry *entry = &plan->table->rules.pivot;
    if (*index >= max_count)
        return sl_fail(err, SL_BAD_SETUP, "column \"%s\" has over %zu values, so the pivot would make over %d columns",
                       entry->text, max_count, SL_MAX_PIVOT_COLUMNS) ||
               sl_fail_hint(err,
                            "Pivot on a column with fewer values, keep some with where, or leave the table tall.") ||
               sl_fail_at(err, entry->file, entry->line);
    sl_buffer payload = {};
    sl_buffer_add(&payload, index, sizeof *index);
    sl_buffer_add_text(&payload, text);
    sl_map_add(&pivot->values, key, sl_buffer_to_text(&payload));
    sl_buffer_free(&payload);
    return true;
}

void sl_pivot_free(sl_pivot *pivot) { sl_map_free(&pivot->values); }

/* Letters and digits of any script, with one _ for each run of anything else between them. */
static const char *make_identifier(sl_text text, sl_arena *arena) {
    char *const identifier = sl_arena_alloc_bytes(arena, (size_t)text.len + 1), *out = identifier;
    bool after_separator = false;
    for (uint32_t offset = 0, len = 0; offset < text.len; offset += SL_MAX(len, 1U)) {
        int32_t code = 0;
        len = sl_utf8_decode(text.data + offset, text.len - offset, &code);
        const utf8proc_category_t category = len > 0 ? utf8proc_category(code) : UTF8PROC_CATEGORY_CN;
        const bool is_alphanumeric = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
        if (is_alphanumeric && after_separator && out > identifier) *out++ = '_';
        if (is_alphanumeric) out = sl_put_bytes(out, text.data + offset, (size_t)len);
        after_separator = !is_alphanumeric;
    }
    *out = '\0';
    return identifier;
}

static int compare_keys(const void *a, const void *b) {
    return sl_text_compare(((const pivot_value *)a)->key, ((const pivot_value *)b)->key);
}

static pivot_value *sort_values(const sl_pivot *pivot, sl_arena *arena) {
    pivot_value *values = sl_arena_alloc(arena, pivot->values.count, sizeof *values), *next = values;
    for (const sl_record *record = nullptr; (record = sl_map_next(&pivot->values, record)); next++) {
        const sl_text payload = sl_record_get_payload(record), key = sl_record_get_key(record);
        const sl_text text = sl_make_text(payload.data + sizeof next->index, payload.len - sizeof next->index);
        *next = (pivot_value){key, text, sl_map_get_id(record),
                              (uint8_t)key.data[0] == SL_NULL_KEY ? "null" : make_identifier(text, arena)};
    }
    qsort(values, pivot->values.count, sizeof *values, compare_keys);
    return values;
}

static bool reserve_name(naming_state *n, const char *name) {
    return sl_map_add(&n->used_names, sl_text_from_cstr(sl_name_fold(sl_text_from_cstr(name), n->arena)), SL_TEXT(""));
}

static bool warn_of_renamed_column(const naming_state *n, const char *name, const pivot_value *v, sl_error *err) {
    const sl_cause cause = {.action = SL_WARNED,
                            .rule = "conflict",
                            .column = n->scanner->plan->table->rules.pivot.text,
                            .message = "this value makes no column name of its own, so its column has a mark added",
                            .fix = "Give it a short, distinct spelling under [set]."};
    const sl_stored_finding finding = {.sequence = UINT64_MAX,
                                       .rank = (uint32_t)n->used_names.count,
                                       .cause_id = sl_causes_add(n->scanner->causes, cause),
                                       .value = sl_text_truncate(v->text, 1000),
                                       .key = SL_TEXT(""),
                                       .detail = sl_text_from_cstr(sl_arena_printf(n->arena, "it is %s", name))};
    return sl_findings_add(n->scanner->findings, 0, &finding, err);
}

/* The suffix depends on the value alone, so the name is the same in every run. */
static bool name_column(naming_state *n, const char *prefix, const pivot_value *v, const char **name, sl_error *err) {
    *name = sl_arena_printf(n->arena, "%s_%s", prefix, v->identifier);
    if (v->identifier[0] && strlen(*name) <= MAX_NAME_BYTES && reserve_name(n, *name)) return true;
    const sl_text stem = sl_text_truncate(sl_text_from_cstr(*name), MAX_NAME_BYTES - SUFFIX_DIGITS - 1);
    sl_digest suffix = sl_compute_digest(v->key.data, v->key.len);
    do {
        *name = sl_arena_printf(n->arena, "%.*s%s%.*s", SL_TEXT_ARGS(stem), v->identifier[0] ? "_" : "", SUFFIX_DIGITS,
                                sl_digest_format(suffix).text);
        suffix = sl_digest_combine_string(suffix, prefix);
    } while (!reserve_name(n, *name));
    return warn_of_renamed_column(n, *name, v, err);
}

static int32_t add_column(sl_result_columns *out, const sl_plan *plan, const char *name, sl_type type,
                          sl_arena *arena) {
    const int32_t declared = sl_table_find_column(plan->table, name);
    size_t count = out->file.column_count;
    *SL_ARENA_APPEND(arena, out->types, count) = type;
    if (declared < 0)
        type = sl_make_type(type.id == SL_ENUM || type.id == SL_OPAQUE || type.id == SL_CHAR ? SL_STRING : type.id);
    const sl_processed_column column = {.name = declared < 0 ? name : plan->table->columns[declared].name,
                                        .type = type,
                                        .column_index = -1,
                                        .has_source = true};
    *SL_ARENA_APPEND(arena, out->file.columns, out->file.column_count) = column;
    if (declared < 0) *SL_ARENA_APPEND(arena, out->table.columns, out->table.column_count) = column;
    return (int32_t)count - 1;
}

/* Values that are valid names without modification are named first. */
static bool name_pivot_columns(naming_state *n, const pivot_value *values, size_t count, const char **names,
                               sl_error *err) {
    const sl_rule_list rules = n->scanner->plan->results;
    for (int unmodified = 1; unmodified >= 0; unmodified--)
        for (size_t rule = 0; rule < rules.count; rule++)
            for (const pivot_value *v = values; is_output_rule(&rules.items[rule]) && v < values + count; v++)
                if (sl_text_equal(v->text, sl_text_from_cstr(v->identifier)) == unmodified &&
                    !name_column(n, rules.items[rule].column, v, &names[v->index * rules.count + rule], err))
                    return false;
    return true;
}

bool sl_name_result_columns(sl_scanner *scanner, const sl_pivot *pivot, sl_arena *arena, sl_result_columns *out,
                            sl_error *err) {
    const sl_plan *plan = scanner->plan;
    const size_t rule_count = plan->results.count, count = plan->pivot.count ? pivot->values.count : 1;
    naming_state n = {scanner, arena, {}};
    *out = (sl_result_columns){.column_indexes = sl_arena_alloc_array(arena, count * rule_count, sizeof(int32_t))};
    for (size_t i = 0; i < plan->schema->column_count; i++)
        *SL_ARENA_APPEND(arena, out->table.columns, out->table.column_count) = plan->schema->columns[i];
    for (size_t i = 0; i < plan->target_count; i++) {
        reserve_name(&n, plan->targets[i].column->name);
        add_column(out, plan, plan->targets[i].column->name, plan->row.types[i], arena);
    }
    const pivot_value *values = plan->pivot.count ? sort_values(pivot, arena) : &(pivot_value){};
    const char **names = sl_arena_alloc(arena, count * rule_count, sizeof *names);
    for (size_t rule = 0; !plan->pivot.count && rule < rule_count; rule++)
        names[rule] = is_output_rule(&plan->results.items[rule]) ? plan->results.items[rule].column : nullptr;
    const bool ok = !plan->pivot.count || name_pivot_columns(&n, values, count, names, err);
    for (size_t rule = 0; ok && rule < rule_count; rule++)
        for (const pivot_value *v = values; v < values + count; v++) {
            const size_t index = v->index * rule_count + rule;
            out->column_indexes[index] =
                names[index] ? add_column(out, plan, names[index], plan->results.items[rule].type, arena) : -1;
        }
    sl_map_free(&n.used_names);
    return ok;
}
