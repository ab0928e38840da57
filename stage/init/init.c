#include "stage/init/init.h"

#include <sys/stat.h>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/parallel.h"
#include "project/project.h"
#include "stage/init/render.h"

static const char PIPELINE[] = "[pipeline]\n"
                               "# The zone of times that carry none. Only a timestamptz column needs it.\n"
                               "#timezone = America/Sao_Paulo\n";

static const char ENV_EXAMPLE[] = "# Copy this file to .env and remove the # from the lines that you need.\n\n"
                                  "# The warehouse. Without it, load fills data/warehouse.db, a SQLite file.\n"
                                  "#DATABASE_URL=postgresql://USER:PASSWORD@localhost:5432/warehouse\n\n"
                                  "# For nightly: rclone remotes, and a command to run when something needs a person.\n"
                                  "#FETCH_FROM=azure:exports\n"
                                  "#PUBLISH_TO=azure:results\n"
                                  "#NOTIFY_COMMAND=mail -s \"The nightly load needs you\" you@example.com\n";

static const char GITIGNORE[] = "# Secrets, the exports, and whatever a run makes.\n.env\n/data/\n/reports/\n";

static bool path_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

static void append_to_result(const sl_run_context *run, const char *key, json_t *item) {
    if (!json_object_get(run->result, key)) json_object_set_new(run->result, key, json_array());
    json_array_append_new(json_object_get(run->result, key), item);
}

static bool create_file(sl_inferred_project *project, const char *path, sl_text text, sl_error *err) {
    const bool exists = path_exists(path);
    const char *slash = strrchr(path, '/');
    append_to_result(project->run, exists ? "kept" : "written", json_string(path));
    if (exists) sl_log_message(project->run->console, SL_LOG_WARNING, "%s is already there, and stays as it is", path);
    else sl_log_message(project->run->console, SL_LOG_DEBUG, "writing %s", path);
    return exists ||
           ((!slash || sl_create_directory(sl_arena_printf(&project->arena, "%.*s", (int)(slash - path), path), err)) &&
            sl_replace_file(path, text.data, text.len, err));
}

/* Creates the file unless *text is empty, then clears *text. */
static bool create_config(sl_inferred_project *project, const char *directory, const sl_inferred_table *table,
                          sl_buffer *text, sl_error *err) {
    const char *path = sl_arena_printf(&project->arena, "%s/%s.ini", directory, table->source.name);
    const bool ok = !text->len || create_file(project, path, sl_buffer_to_text(text), err);
    text->len = 0;
    return ok;
}

/* ddl.sql is written last, so that an interrupted run can be repeated. */
static bool write_files(sl_inferred_project *project, sl_error *err) {
    sl_buffer text = {};
    bool ok = create_file(project, ".gitignore", SL_TEXT(GITIGNORE), err) &&
              create_file(project, ".env.example", SL_TEXT(ENV_EXAMPLE), err) &&
              create_file(project, SL_PIPELINE_FILE, SL_TEXT(PIPELINE), err);
    for (const sl_inferred_table *table = project->tables; ok && table < project->tables + project->table_count;
         table++) {
        sl_render_source(table, &text);
        ok = create_config(project, SL_SOURCES_DIRECTORY, table, &text, err);
        sl_render_rules(table, &text);
        ok = ok && create_config(project, SL_TABLES_DIRECTORY, table, &text, err);
    }
    sl_render_ddl(project, &text);
    ok = ok && create_file(project, SL_DDL_FILE, sl_buffer_to_text(&text), err);
    sl_buffer_free(&text);
    return ok;
}

static void print_table_summary(sl_inferred_project *project, const sl_inferred_table *table) {
    sl_buffer line = {};
    sl_buffer_printf(&line, "%s: %llu row%s in %llu file%s, ", table->source.name, SL_PLURAL_ARGS(table->row_count),
                     SL_PLURAL_ARGS(table->file_count));
    if (!table->key.count) sl_buffer_add_string(&line, "no key");
    else
        sl_buffer_printf(&line, "%skey (%s)", table->key.proposed ? "proposed " : "",
                         sl_render_key(table, &project->arena));
    for (size_t i = 0; i < table->foreign_key_count; i++)
        sl_buffer_printf(&line, ", %s to %s", table->foreign_keys[i].proposed ? "may refer" : "refers",
                         table->foreign_keys[i].parent->source.name);
    sl_log_message(project->run->console, SL_LOG_INFO, "%s", sl_buffer_to_string(&line));
    sl_buffer_free(&line);
    append_to_result(project->run, "tables",
                     json_pack("{s:s, s:I, s:I}", "name", table->source.name, "files", (json_int_t)table->file_count,
                               "rows", (json_int_t)table->row_count));
}

static bool infer_project(sl_inferred_project *project, sl_error *err) {
    if (!sl_profile_exports(project, err)) return false;
    if (project->table_count == 0)
        return sl_fail(err, SL_BAD_SETUP,
                       "there is no readable export in " SL_EXPORTS_DIRECTORY " to draft a project from") ||
               sl_fail_hint(err, "Put your CSV, Excel or JSON files in that directory, and run stage --init again.");
    sl_infer_table_names(project);
    for (size_t i = 0; i < project->table_count; i++) {
        sl_infer_column_types(&project->tables[i], &project->arena);
        if (!sl_infer_primary_key(project, &project->tables[i], err) ||
            !sl_infer_replacement(project, &project->tables[i], err) ||
            !sl_infer_overlap(project, &project->tables[i], err))
            return false;
    }
    if (!sl_infer_foreign_keys(project, err)) return false;
    for (size_t i = 0; i < project->table_count; i++) sl_infer_unpivot(project, &project->tables[i]);
    return sl_check_interrupt(err);
}

sl_status sl_init_project(const sl_run_context *run, sl_error *err) {
    if (path_exists(SL_DDL_FILE)) {
        sl_error_set(err, SL_BAD_SETUP, SL_DDL_FILE " is already there, and --init overwrites nothing");
        return sl_error_set_hint(err, "For a new draft, move " SL_DDL_FILE " and config out of the way first.")->status;
    }
    sl_inferred_project project = {.run = run};
    bool ok = infer_project(&project, err) && write_files(&project, err);
    for (size_t i = 0; ok && i < project.table_count; i++) print_table_summary(&project, &project.tables[i]);
    for (size_t i = 0; i < project.skipped_files.count; i++)
        append_to_result(run, "left_out", json_string(project.skipped_files.items[i]));
    sl_project *opened = ok ? sl_project_open(err) : nullptr; /* existing config may conflict with the new files */
    ok = opened != nullptr;
    sl_project_free(opened);
    if (ok)
        sl_log_message(run->console, SL_LOG_INFO,
                       "Drafted ddl.sql and config. Read them, then run stage, transform and load.");
    sl_arena_free(&project.arena);
    return ok ? SL_OK : err->status;
}
