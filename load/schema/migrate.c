#include "load/schema/migrate.h"

#include <jansson.h>

#include "base/memory.h"
#include "load/apply/apply.h"
#include "load/warehouse/sql_text.h"
#include "json/file.h"

static const char *get_record_path(sl_warehouse *w) {
    return sl_format(w, SL_DATA_DIRECTORY "/declared-%.8s.json",
                     sl_digest_format(sl_compute_digest(w->display_name, strlen(w->display_name))).text);
}

static sl_digest combine_statements(sl_digest digest, sl_names statements) {
    for (size_t i = 0; i < statements.count; i++) digest = sl_digest_combine_string(digest, statements.items[i]);
    return digest;
}

static void declare_constraint(sl_migration *migration, const sl_table *table, const char *name) {
    sl_warehouse *w = migration->warehouse;
    sl_names_add(&migration->declared_constraints, sl_make_constraint_id(w, table, name), &w->arena);
}

/* Sets `declared_constraints` and `ddl_digest`. */
static void read_declarations(sl_load *load) {
    sl_migration *migration = &load->migration;
    const sl_project *project = load->targets.project;
    sl_digest digest = {};
    for (size_t i = 0; i < project->object_count; i++)
        digest = sl_digest_combine_string(digest, project->objects[i].sql);
    for (size_t i = 0; i < load->targets.count; i++) {
        const sl_table *table = load->targets.items[i].table;
        digest = combine_statements(combine_statements(digest, table->create_sql), table->post_key_sql);
        for (size_t j = 0; j < table->unique_count; j++) {
            digest = sl_digest_combine_string(digest, table->uniques[j].sql);
            declare_constraint(migration, table, table->uniques[j].name);
        }
        for (size_t j = 0; j < table->foreign_key_count; j++) {
            digest = sl_digest_combine_string(digest, table->foreign_keys[j].sql);
            declare_constraint(migration, table, table->foreign_keys[j].name);
        }
        const sl_definitions definitions = sl_read_table_definitions(table, &load->warehouse->arena);
        for (size_t j = 0; j < definitions.count; j++)
            if (definitions.items[j].name) declare_constraint(migration, table, definitions.items[j].name);
    }
    load->targets.ddl_digest = sl_format(load->warehouse, "%s", sl_digest_format(digest).text);
}

/* Without a readable record, every definition is compared and no constraint is dropped. */
static void read_record(sl_load *load) {
    sl_warehouse *w = load->warehouse;
    json_t *record = json_load_file(get_record_path(w), 0, nullptr);
    const json_t *constraints = json_object_get(record, "constraints");
    for (size_t i = 0; i < json_array_size(constraints); i++) {
        const char *id = json_string_value(json_array_get(constraints, i));
        if (id) sl_add_sql(w, &load->migration.previous_constraints, "%s", id);
    }
    const char *ddl_digest = json_string_value(json_object_get(record, "ddl"));
    const char *token = json_string_value(json_object_get(record, "catalog"));
    load->targets.is_ddl_changed = !ddl_digest || strcmp(ddl_digest, load->targets.ddl_digest) != 0;
    if (token && !load->targets.is_ddl_changed) load->migration.verified_catalog_token = sl_format(w, "%s", token);
    json_decref(record);
}

void sl_save_declarations(const sl_load *load) {
    const sl_migration *migration = &load->migration;
    const char *path = get_record_path(load->warehouse);
    const bool is_unresolved = migration->differences.count && !load->migrate;
    json_t *constraints = json_array();
    for (size_t i = 0; i < migration->declared_constraints.count; i++)
        json_array_append_new(constraints, json_string(migration->declared_constraints.items[i]));
    for (size_t i = 0; is_unresolved && i < migration->previous_constraints.count; i++)
        if (!sl_names_contain(migration->declared_constraints, migration->previous_constraints.items[i]))
            json_array_append_new(constraints, json_string(migration->previous_constraints.items[i]));
    json_t *record =
        json_pack("{ss ss* so}", "ddl", load->targets.ddl_digest, "catalog",
                  migration->differences.count ? nullptr : migration->catalog_token, "constraints", constraints);
    json_t *stored = json_load_file(path, 0, nullptr);
    sl_error error = {};
    if (!json_equal(record, stored) && !sl_replace_json_file(path, record, &error))
        sl_log_error(load->warehouse->options.resources.console, SL_LOG_WARNING, &error);
    json_decref(stored);
    json_decref(record);
}

static sl_names list_statements(const sl_migration *migration) {
    sl_names statements = {};
    for (size_t phase = 0; phase < SL_PHASE_COUNT; phase++)
        for (size_t i = 0; i < migration->statements[phase].count; i++)
            sl_add_sql(migration->warehouse, &statements, "%s;", migration->statements[phase].items[i]);
    return statements;
}

bool sl_plan_migration(sl_load *load, sl_error *err) {
    sl_warehouse *w = load->warehouse;
    sl_migration *migration = &load->migration;
    *migration = (sl_migration){.warehouse = w};
    read_declarations(load);
    read_record(load);
    sl_compare_tables(load);
    if (!w->ops->compare_definitions(w, &load->targets, migration, err)) return false;
    if (migration->severity <= (load->migrate ? SL_DIFFERENCE_BLOCKING : SL_DIFFERENCE_DRIFT)) return true;
    sl_error_set(err, SL_BAD_SETUP, "%s", migration->most_severe);
    if (migration->lacks_statement) return sl_fail_hint(err, "%s", w->ops->rebuild_hint);
    const char *advice = migration->severity == SL_DIFFERENCE_MANUAL
                             ? "This change can lose data, so load --migrate does not make it."
                             : "load --migrate makes these changes and fills new columns.";
    const char *hint = sl_format(w, "%s Run: %s", advice, sl_join_sql(w, list_statements(migration), " "));
    if (strlen(hint) < sizeof err->hint) return sl_fail_hint(err, "%s", hint);
    sl_report_migration(w->options.resources.console, load, true);
    return sl_fail_hint(err, "%s", advice);
}

bool sl_start_migration(sl_load *load, sl_error *err) {
    if (!load->migration.differences.count) return true;
    if (!sl_execute_migration(&load->migration, SL_PHASE_PREREQUISITES, SL_PHASE_DEFAULTS, err)) return false;
    for (size_t i = 0; i < load->targets.count; i++) {
        sl_load_target *target = &load->targets.items[i];
        if (!sl_describe_target(load, target, err)) return false;
        target->is_migrated = true;
        if (target->has_altered_columns) target->info.change_token = "migrated"; /* forces a comparison of all rows */
    }
    return true;
}

bool sl_report_migration(sl_console *console, const sl_load *load, bool dry_run) {
    const sl_migration *migration = &load->migration;
    if (!migration->differences.count) return false;
    const sl_log_level level = load->migrate && !dry_run ? SL_LOG_INFO : SL_LOG_WARNING;
    const sl_names statements = list_statements(migration);
    for (size_t i = 0; level == SL_LOG_WARNING && i < migration->differences.count; i++)
        sl_log_message(console, level, "%s", migration->differences.items[i]);
    if (level == SL_LOG_INFO) sl_log_message(console, level, "Migrated the warehouse to ddl.sql.");
    sl_log_hint(console, level, "%s these statements:\n%s",
                level == SL_LOG_INFO                          ? "load --migrate ran"
                : migration->severity == SL_DIFFERENCE_MANUAL ? "Review and run"
                                                              : "load --migrate runs",
                sl_join_sql(load->warehouse, statements, "\n"));
    return !load->migrate;
}
