#include "processed/processed.h"

#include <errno.h>
#include <jansson.h>

#include "base/csv_quote.h"
#include "base/file.h"
#include "base/memory.h"

enum { FORMAT_VERSION = 2 };

const char *sl_make_processed_path(const sl_table *table, sl_arena *arena) {
    char *path = sl_arena_printf(arena, SL_PROCESSED_DIRECTORY "/%s.csv", table->label);
    /* A quoted table name may contain slashes, which must not escape the directory. */
    for (char *slash = path + sizeof SL_PROCESSED_DIRECTORY; (slash = strchr(slash, '/'));) *slash = '_';
    return path;
}

const char *sl_make_table_cache_path(const sl_table *table, const char *kind, sl_arena *arena) {
    return sl_arena_printf(arena, SL_CACHE_DIRECTORY "/%s-%s", kind,
                           sl_make_processed_path(table, arena) + sizeof SL_PROCESSED_DIRECTORY);
}

const char *sl_make_previous_path(const sl_table *table, sl_arena *arena) {
    return sl_make_table_cache_path(table, "previous", arena);
}

bool sl_write_processed_header(const sl_processed_table *table, sl_output *output, sl_error *err) {
    sl_buffer header = {};
    for (size_t i = 0; i < table->column_count; i++) {
        if (i) sl_buffer_add_byte(&header, ',');
        sl_csv_add_cell(&header, sl_text_from_cstr(table->columns[i].name));
    }
    sl_buffer_add_byte(&header, '\n');
    const bool ok = sl_output_write(output, header.data, header.len, err);
    sl_buffer_free(&header);
    return ok;
}

static json_t *indexes_to_json(sl_column_indexes indexes) {
    json_t *list = json_array();
    for (size_t i = 0; i < indexes.count; i++) json_array_append_new(list, json_integer((json_int_t)indexes.items[i]));
    return list;
}

static json_t *column_to_json(const sl_processed_column *column) {
    json_t *json = json_pack("{ss si sb sb}", "name", column->name, "column", column->column_index, "fed",
                             column->has_source, "database_fills_null", column->database_fills_null);
    if (column->column_index < 0)
        json_object_set_new(json, "type",
                            json_pack("[sii]", sl_types[column->type.id].name, column->type.size, column->type.scale));
    if (!column->id_table) return json;
    json_t *natural = column->composite_key.count ? json_array() : json_string(column->natural_column);
    for (size_t i = 0; i < column->composite_key.count; i++)
        json_array_append_new(natural, json_string(column->composite_key.items[i]));
    json_object_set_new(json, "id", json_pack("[sso]", column->id_table->label, column->id_column, natural));
    return json;
}

json_t *sl_processed_table_to_json(const sl_processed_table *table) {
    json_t *columns = json_array();
    for (size_t i = 0; i < table->column_count; i++) json_array_append_new(columns, column_to_json(&table->columns[i]));
    return json_pack("{ss sI sI ss ss so so so sb so}", "table", table->table->label, "rows",
                     (json_int_t)table->row_count, "bytes", (json_int_t)table->size, "digest",
                     sl_digest_format(table->digest).text, "rules", sl_digest_format(table->rules_digest).text, "key",
                     indexes_to_json(table->key), "latest", indexes_to_json(table->latest), "columns", columns, "held",
                     table->has_held_input, "unevaluated_checks", indexes_to_json(table->unevaluated_checks));
}

json_t *sl_processed_to_json(const sl_processed *processed, const sl_project *project) {
    json_t *tables = json_array();
    for (size_t i = 0; i < processed->table_count; i++)
        json_array_append_new(tables, sl_processed_table_to_json(&processed->tables[i]));
    const sl_ancestry *ancestry = &processed->ancestry;
    json_t *ids = json_array();
    for (size_t i = 0; i < ancestry->count; i++)
        json_array_append_new(ids, json_string(sl_digest_format(ancestry->ids[i]).text));
    return json_pack("{si ss so so sb}", "format", FORMAT_VERSION, "project", sl_digest_format(project->digest).text,
                     "tables", tables, "ancestry", ids, "from_version_1", ancestry->starts_at_version_1);
}

static bool read_indexes(const json_t *list, size_t limit, sl_arena *arena, sl_column_indexes *out) {
    out->count = json_array_size(list);
    out->items = sl_arena_alloc(arena, out->count, sizeof *out->items);
    for (size_t i = 0; i < out->count; i++) {
        out->items[i] = (size_t)json_integer_value(json_array_get(list, i));
        if (out->items[i] >= limit) return false;
    }
    return true;
}

bool sl_link_generated_id(sl_processed_column *column, const sl_table *parent, const char *id_name, sl_names key_names,
                          bool is_composite, sl_arena *arena) {
    const int32_t id_index = sl_table_find_column(parent, id_name);
    if (id_index < 0 || (is_composite ? !key_names.count : key_names.count != 1)) return false;
    sl_names declared_names = {};
    const sl_column *natural = nullptr;
    for (size_t i = 0; i < key_names.count; i++) {
        const int32_t index = key_names.items[i] ? sl_table_find_column(parent, key_names.items[i]) : -1;
        if (index < 0) return false;
        natural = &parent->columns[index];
        sl_names_add(&declared_names, natural->name, arena);
    }
    column->id_table = parent;
    column->id_column = parent->columns[id_index].name;
    column->natural_column =
        is_composite ? sl_arena_printf(arena, "(%s)", sl_names_join(declared_names, ", ", arena)) : natural->name;
    column->composite_key = is_composite ? declared_names : (sl_names){};
    column->type = is_composite ? sl_make_type(SL_STRING) : natural->type;
    return true;
}

static bool read_generated_id(json_t *id, const sl_project *project, sl_arena *arena, sl_processed_column *out) {
    const char *label = nullptr, *id_name = nullptr;
    json_t *natural = nullptr;
    if (json_unpack(id, "[sso]", &label, &id_name, &natural) != 0) return false;
    sl_names key_names = {};
    if (json_is_string(natural)) sl_names_add(&key_names, json_string_value(natural), arena);
    for (size_t i = 0; i < json_array_size(natural); i++)
        sl_names_add(&key_names, json_string_value(json_array_get(natural, i)), arena);
    const sl_table *parent = sl_project_find_label(project, label);
    return parent && sl_link_generated_id(out, parent, id_name, key_names, json_is_array(natural), arena);
}

static bool read_column(json_t *json, const sl_project *project, const sl_table *table, sl_arena *arena,
                        sl_processed_column *out) {
    const char *name = nullptr;
    int has_source = 0, fills_null = 0;
    json_t *type = nullptr, *id = nullptr;
    if (json_unpack(json, "{ss si sb sb s?o s?o}", "name", &name, "column", &out->column_index, "fed", &has_source,
                    "database_fills_null", &fills_null, "type", &type, "id", &id) != 0)
        return false;
    out->name = sl_arena_copy_string(arena, name);
    out->has_source = has_source;
    out->database_fills_null = fills_null;
    if (out->column_index < 0) {
        if (json_unpack(type, "[sii]", &name, &out->type.size, &out->type.scale) != 0) return false;
        out->type.id = sl_find_type(name);
        return true;
    }
    if ((size_t)out->column_index >= table->column_count) return false;
    out->type = table->columns[out->column_index].type;
    return !id || read_generated_id(id, project, arena, out);
}

bool sl_processed_table_from_json(json_t *json, const sl_project *project, sl_arena *arena, sl_processed_table *out) {
    const char *label = nullptr, *digest = nullptr, *rules = nullptr;
    json_int_t row_count = 0, size = 0;
    json_t *key = nullptr, *latest = nullptr, *columns = nullptr;
    if (json_unpack(json, "{ss sI sI ss ss so so so}", "table", &label, "rows", &row_count, "bytes", &size, "digest",
                    &digest, "rules", &rules, "key", &key, "latest", &latest, "columns", &columns) != 0)
        return false;
    *out = (sl_processed_table){.table = sl_project_find_label(project, label),
                                .row_count = (uint64_t)row_count,
                                .size = (uint64_t)size,
                                .has_held_input = json_is_true(json_object_get(json, "held")),
                                .column_count = json_array_size(columns)};
    if (!out->table) return false;
    out->path = sl_make_processed_path(out->table, arena);
    out->columns = sl_arena_alloc(arena, out->column_count, sizeof *out->columns);
    for (size_t i = 0; i < out->column_count; i++)
        if (!read_column(json_array_get(columns, i), project, out->table, arena, &out->columns[i])) return false;
    return sl_digest_parse(digest, &out->digest) && sl_digest_parse(rules, &out->rules_digest) &&
           read_indexes(json_object_get(json, "unevaluated_checks"), out->table->checks.count, arena,
                        &out->unevaluated_checks) &&
           read_indexes(key, out->column_count, arena, &out->key) &&
           read_indexes(latest, out->column_count, arena, &out->latest);
}

static bool fail_invalid_manifest(sl_error *err, const char *message) {
    return sl_fail(err, SL_BAD_SETUP, "%s", message) || sl_fail_hint(err, "Run transform, then load again.");
}

static bool read_ancestry(const json_t *root, sl_processed *out) {
    const json_t *ids = json_object_get(root, "ancestry");
    sl_ancestry *ancestry = &out->ancestry;
    out->has_ancestry = json_integer_value(json_object_get(root, "format")) != 1;
    ancestry->starts_at_version_1 = json_is_true(json_object_get(root, "from_version_1"));
    for (size_t i = 0; i < json_array_size(ids); i++)
        if (!sl_digest_parse(json_string_value(json_array_get(ids, i)),
                             SL_ARENA_APPEND(&out->arena, ancestry->ids, ancestry->count)))
            return false;
    return json_is_array(ids) == out->has_ancestry;
}

static bool read_manifest(json_t *root, const sl_project *project, sl_processed *out, sl_error *err) {
    static const char corrupt_message[] = SL_PROCESSED_MANIFEST " is corrupt";
    if (json_integer_value(json_object_get(root, "format")) > FORMAT_VERSION)
        return fail_invalid_manifest(err, "the processed files were written by a newer version of Sluice");
    const char *digest = nullptr;
    json_int_t held_count = 0; /* format version 1 counts held files for the whole project */
    json_t *tables = nullptr;
    if (json_unpack(root, "{ss s?I so}", "project", &digest, "held_files", &held_count, "tables", &tables) != 0 ||
        !read_ancestry(root, out))
        return fail_invalid_manifest(err, corrupt_message);
    if (strcmp(digest, sl_digest_format(project->digest).text) != 0)
        return fail_invalid_manifest(err, "the processed files are older than ddl.sql or the config");
    out->table_count = project->table_count;
    out->tables = sl_arena_alloc(&out->arena, out->table_count, sizeof *out->tables);
    for (size_t i = 0; i < out->table_count; i++) {
        if (!sl_processed_table_from_json(json_array_get(tables, i), project, &out->arena, &out->tables[i]))
            return fail_invalid_manifest(err, corrupt_message);
        out->tables[i].has_held_input |= held_count > 0;
    }
    return true;
}

sl_processed *sl_processed_open(const sl_project *project, sl_error *err) {
    sl_processed *processed = sl_alloc(1, sizeof *processed);
    sl_buffer text = {};
    bool ok = sl_read_file(SL_PROCESSED_MANIFEST, 1024 * SL_MIB, &text, err);
    if (!ok && errno == ENOENT)
        fail_invalid_manifest(err, "there are no processed files: transform has not run, or did not finish");
    json_t *root = ok ? json_loadb(text.data, text.len, 0, nullptr) : nullptr;
    ok = ok && read_manifest(root, project, processed, err);
    json_decref(root);
    sl_buffer_free(&text);
    if (ok) return processed;
    sl_processed_free(processed);
    return nullptr;
}

void sl_processed_free(sl_processed *processed) {
    if (processed) sl_arena_free(&processed->arena);
    free(processed);
}
