#include "load/warehouse/migration.h"

#include <strings.h>

#include "base/memory.h"

void sl_add_difference(sl_migration *self, sl_difference_severity severity, const char *subject, const char *name,
                       const char *description) {
    const char *message = sl_format(self->warehouse, "%s \"%s\" in the warehouse %s", subject, name, description);
    if (!sl_names_contain(self->differences, message))
        sl_names_add(&self->differences, message, &self->warehouse->arena);
    if (self->most_severe && severity <= self->severity) return;
    self->most_severe = message;
    self->severity = severity;
}

void sl_add_migration_sql(sl_migration *self, sl_migration_phase phase, const char *sql) {
    if (!sl_names_contain(self->statements[phase], sql))
        sl_names_add(&self->statements[phase], sql, &self->warehouse->arena);
}

const char *sl_apply_path_sql(sl_warehouse *w, const char *path_sql, const char *sql) {
    return *path_sql ? sl_format(w, "%s%s; SET LOCAL search_path TO DEFAULT", path_sql, sql) : sql;
}

const char *sl_make_constraint_id(sl_warehouse *w, const sl_table *table, const char *name) {
    return sl_format(w, "%s.%s", sl_quote_name(w, table->label), sl_quote_name(w, name));
}

bool sl_is_removed_constraint(const sl_migration *self, const sl_table *table, const char *name) {
    const char *id = sl_make_constraint_id(self->warehouse, table, name);
    return sl_names_contain(self->previous_constraints, id) && !sl_names_contain(self->declared_constraints, id);
}

/* Parses a type name of either backend. In SQLite, a long numeric has no type name. */
static sl_type parse_type_name(const char *sql) {
    static const struct {
        const char *name;
        sl_type_id id;
    } names[] = {
        {"smallint", SL_SMALLINT}, {"integer", SL_INTEGER}, {"bigint", SL_BIGINT}, {"numeric", SL_NUMERIC},
        {"", SL_NUMERIC},          {"real", SL_REAL},       {"text", SL_STRING},   {"character varying", SL_VARCHAR},
        {"character", SL_CHAR},    {"date", SL_DATE}};
    const size_t len = strcspn(sql, "(");
    sl_type type = sl_make_type(SL_OPAQUE);
    for (size_t i = 0; i < SL_COUNT(names) && !strchr(sql, '['); i++)
        if (strlen(names[i].name) == len && strncasecmp(sql, names[i].name, len) == 0) type.id = names[i].id;
    char *end = nullptr;
    if (sql[len]) type.size = (int32_t)strtol(sql + len + 1, &end, 10);
    if (end && *end == ',') type.scale = (int32_t)strtol(end + 1, nullptr, 10);
    return type;
}

bool sl_is_widening(const char *actual_sql, const sl_type *type) {
    static const int32_t integer_digits[] = {[SL_SMALLINT] = 5, [SL_INTEGER] = 10, [SL_BIGINT] = 19};
    const sl_type actual = parse_type_name(actual_sql);
    const bool is_integer = actual.id >= SL_SMALLINT && actual.id <= SL_BIGINT;
    const bool is_unbounded = type->size == SL_UNBOUNDED;
    switch (type->id) {
    case SL_INTEGER:
    case SL_BIGINT: return is_integer && actual.id <= type->id;
    case SL_NUMERIC:
        if (is_integer)
            return is_unbounded || (type->scale >= 0 && type->size - type->scale >= integer_digits[actual.id]);
        return actual.id == SL_NUMERIC &&
               (is_unbounded || (actual.size != SL_UNBOUNDED && type->scale >= actual.scale &&
                                 type->size - type->scale >= actual.size - actual.scale));
    case SL_DOUBLE: return actual.id == SL_SMALLINT || actual.id == SL_INTEGER || actual.id == SL_REAL;
    case SL_STRING: return true;
    case SL_VARCHAR:
    case SL_CHAR:
        return (actual.id == SL_CHAR || (type->id == SL_VARCHAR && actual.id == SL_VARCHAR)) &&
               (is_unbounded || (actual.size != SL_UNBOUNDED && type->size >= actual.size));
    case SL_TIMESTAMP: return actual.id == SL_DATE;
    default: return false;
    }
}

bool sl_execute_migration(const sl_migration *self, sl_migration_phase first, sl_migration_phase last, sl_error *err) {
    sl_warehouse *w = self->warehouse;
    for (size_t phase = first; phase <= last; phase++)
        for (size_t i = 0; i < self->statements[phase].count; i++) {
            const char *sql = self->statements[phase].items[i];
            w->current_table = nullptr;
            if (w->ops->execute_migration_sql(w, sql, phase >= SL_PHASE_KEYS, err)) continue;
            w->row_error = SL_ROW_ERROR_NONE;
            return sl_fail_hint(err, "Nothing was migrated or loaded. This statement failed: %s", sql);
        }
    return true;
}
