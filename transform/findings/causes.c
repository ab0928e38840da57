#include "transform/findings/causes.h"

#include <pthread.h>

#include "base/memory.h"
#include "hash/hash_map.h"
#include "transform/findings/value_hints.h"

enum { MAX_LABEL_COUNT = 12, MAX_RULE_BYTES = 160 };

struct sl_causes {
    const sl_table *table;
    sl_map *id_caches; /* by worker: from the fields of an sl_finding_params to the id */
    size_t thread_count;
    pthread_mutex_t lock; /* guards the members below */
    sl_arena arena;
    sl_map ids; /* from a cause's texts to its id */
    sl_cause *items;
    size_t count;
};

sl_causes *sl_causes_new(const sl_table *table, size_t thread_count) {
    sl_causes *causes = sl_alloc(1, sizeof *causes);
    *causes = (sl_causes){.table = table,
                          .id_caches = sl_alloc(thread_count, sizeof(sl_map)),
                          .thread_count = thread_count,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    return causes;
}

/* Returns the rule's source text on one line, truncated to MAX_RULE_BYTES. */
static const char *format_rule(const sl_config_entry *entry, sl_arena *arena) {
    const sl_text full = sl_text_from_cstr(entry->text), shown = sl_text_truncate(full, MAX_RULE_BYTES);
    char *text = sl_arena_printf(arena, "%.*s%s", SL_TEXT_ARGS(shown), shown.len < full.len ? "…" : "");
    for (char *line_end = text; (line_end = strpbrk(line_end, "\r\n"));) *line_end = ' ';
    return text;
}

static const char *format_enum_fix(const sl_enum *enumeration, sl_arena *arena) {
    const sl_names shown = {enumeration->labels, SL_MIN(enumeration->label_count, (size_t)MAX_LABEL_COUNT)};
    return sl_arena_printf(arena, "Use one of %s%s, or add the value to the type in ddl.sql.",
                           sl_names_join(shown, ", ", arena), shown.count < enumeration->label_count ? ", …" : "");
}

static void describe_invalid_value(const sl_finding_params *params, sl_arena *arena, sl_cause *cause) {
    const char *type = sl_type_to_sql(&params->type, arena);
    cause->rule = "invalid_value";
    cause->fix = "Correct it in the export, or widen the column in ddl.sql.";
    switch (params->state) {
    case SL_PRECISION_LOST:
        cause->rule = "damaged";
        cause->message = "a spreadsheet has rounded this identifier, and its last digits are lost";
        cause->fix = "Export the file again, and do not save it from a spreadsheet.";
        break;
    case SL_TOO_LONG:
        cause->rule = "too_long";
        cause->message = sl_arena_printf(arena, "the value is too long for %s", type);
        break;
    case SL_OUT_OF_RANGE: cause->message = sl_arena_printf(arena, "the value is out of range for %s", type); break;
    default:
        cause->message = sl_arena_printf(arena, "the value is not a valid %s",
                                         params->type.enumeration ? type : sl_types[params->type.id].name);
        cause->fix = params->type.enumeration
                         ? format_enum_fix(params->type.enumeration, arena)
                         : "Correct it in the export, or list it under nulls if it means no value.";
    }
}

static sl_cause describe_cause(const sl_table *table, const sl_finding_params *params, sl_arena *arena) {
    sl_cause cause = {.action = params->action, .column = params->column, .fix = "Correct the row in the export."};
    switch (params->kind) {
    case SL_FINDING_MALFORMED:
    case SL_FINDING_LONG_ROW:
    case SL_FINDING_SHORT_ROW:
        cause.rule = "malformed";
        cause.message = "the row cannot be split into its columns";
        if (params->kind != SL_FINDING_MALFORMED)
            cause.fix = sl_arena_printf(arena, "%s If %s under [source] in %s.", cause.fix,
                                        params->kind == SL_FINDING_LONG_ROW
                                            ? "one column holds unquoted delimiters, add `overflow = COLUMN`"
                                            : "rows leave off their empty last cells, add `short_rows = pad`",
                                        params->text);
        break;
    case SL_FINDING_BAD_ARRAY:
        cause.rule = "invalid_value";
        cause.message = params->text;
        break;
    case SL_FINDING_INVALID_VALUE:
        describe_invalid_value(params, arena, &cause);
        if (params->notation != SL_NO_NOTATION)
            cause.fix = sl_format_notation_fix(params->notation, table, params->column, &params->type, arena);
        break;
    case SL_FINDING_EVAL_ERROR:
        cause.rule = "invalid_value";
        cause.message = sl_arena_printf(arena, "%s, in: %s", params->text, format_rule(params->entry, arena));
        cause.fix = sl_arena_printf(arena, "Correct the row in the export, or the rule in %s.", params->entry->file);
        break;
    case SL_FINDING_NOT_NULL:
        cause.rule = "not_null";
        cause.message = "the value is missing";
        cause.fix = "Fill it in the export, or give the column a DEFAULT in ddl.sql.";
        break;
    case SL_FINDING_CONFIG_RULE:
    case SL_FINDING_CHECK:
        cause.rule = params->kind == SL_FINDING_CHECK ? "check" : params->entry->name;
        cause.message =
            sl_arena_printf(arena, "the row breaks %s: %s", params->entry->name, format_rule(params->entry, arena));
        cause.fix = sl_arena_printf(arena, "Correct the row in the export, or the rule in %s.", params->entry->file);
        break;
    case SL_FINDING_ORPHAN:
        cause.rule = "foreign_key";
        cause.parent = params->parent->label;
        cause.parent_key_id = params->parent_key_id;
        cause.message = sl_arena_printf(arena, "no row of %s has this value", cause.parent);
        cause.fix = "Add the missing row to its export; this one then follows by itself.";
        break;
    case SL_FINDING_UNIQUE:
        cause.rule = "unique";
        cause.message = "the value must be unique, and another row has it";
        cause.fix = "Change it in one of the two rows.";
        break;
    case SL_FINDING_TRUNCATED:
        cause.rule = "truncated";
        cause.message = "the file ends in this cell without a line end, and the cell looks cut off";
        cause.fix = "Export the file again. If the value is right, add a line end after it.";
        break;
    case SL_FINDING_BLANK_ROW:
        cause.rule = "blank_row";
        cause.message = "the row is kept, but has no value in any column that this table reads";
        cause.fix = sl_arena_printf(arena,
                                    "If it is not data, such as a balance, add `where = COLUMN IS NOT NULL` under "
                                    "[table] in %s, with a column that all data rows fill. Otherwise accept it in "
                                    "config/corrections.csv.",
                                    table->rules.file);
        break;
    case SL_FINDING_CONFLICT:
        cause.rule = "conflict";
        cause.message = "another row has the same key and other values, and won only by coming later";
        cause.fix = table->rules.latest.count
                        ? "Remove the wrong row from the export."
                        : sl_arena_printf(arena, "Remove the wrong row, or set latest in %s.", table->rules.file);
    }
    if (params->action == SL_NULLED) cause.message = sl_arena_printf(arena, "%s, so it is left empty", cause.message);
    return cause;
}

sl_cause sl_copy_cause(sl_cause cause, sl_arena *arena) {
    const char **parts[] = {&cause.table, &cause.rule, &cause.column, &cause.message, &cause.fix, &cause.parent};
    for (size_t i = 0; i < SL_COUNT(parts); i++)
        *parts[i] = *parts[i] ? sl_arena_strdup(arena, sl_text_from_cstr(*parts[i])) : "";
    return cause;
}

uint32_t sl_causes_add(sl_causes *causes, sl_cause cause) {
    cause.table = causes->table->label;
    const char *parts[] = {cause.rule, cause.column, cause.message, cause.fix, cause.parent};
    sl_digest key = {.high = cause.action, .low = cause.parent_key_id};
    for (size_t i = 0; i < SL_COUNT(parts); i++) key = sl_digest_combine_string(key, parts[i] ? parts[i] : "");
    pthread_mutex_lock(&causes->lock);
    const uint32_t id = sl_map_intern(&causes->ids, sl_make_text((const char *)&key, sizeof key));
    if (id == causes->count)
        *SL_ARENA_APPEND(&causes->arena, causes->items, causes->count) = sl_copy_cause(cause, &causes->arena);
    pthread_mutex_unlock(&causes->lock);
    return id;
}

size_t sl_causes_get_count(const sl_causes *causes) { return causes->count; }

uint32_t sl_causes_intern(sl_causes *causes, size_t worker, const sl_finding_params *params) {
    const uint64_t fields[] = {params->kind | params->action << 8 | params->state << 16 | params->type.id << 24 |
                                   (uint64_t)params->parent_key_id << 32,
                               (uint32_t)params->type.size | (uint64_t)(uint32_t)params->type.scale << 32,
                               params->notation,
                               (uintptr_t)params->type.enumeration,
                               (uintptr_t)params->column,
                               (uintptr_t)params->entry,
                               (uintptr_t)params->text,
                               (uintptr_t)params->parent};
    const sl_text key = sl_make_text((const char *)fields, sizeof fields);
    const sl_record *cached = sl_map_find(&causes->id_caches[worker], key);
    if (cached) return sl_map_get_id(cached);
    sl_arena arena = {};
    const uint32_t id = sl_causes_add(causes, describe_cause(causes->table, params, &arena));
    sl_arena_free(&arena);
    sl_map_add(&causes->id_caches[worker], key, sl_make_text((const char *)&id, sizeof id));
    return id;
}

sl_cause sl_causes_get(sl_causes *causes, uint32_t id) {
    pthread_mutex_lock(&causes->lock);
    const sl_cause cause = causes->items[id];
    pthread_mutex_unlock(&causes->lock);
    return cause;
}

void sl_causes_free(sl_causes *causes) {
    if (!causes) return;
    for (size_t i = 0; i < causes->thread_count; i++) sl_map_free(&causes->id_caches[i]);
    free(causes->id_caches);
    sl_map_free(&causes->ids);
    sl_arena_free(&causes->arena);
    free(causes);
}
