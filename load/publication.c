#include "load/publication.h"

#include <stdio.h>

#include "processed/processed.h"
#include "json/file.h"

static bool print_file_name(const sl_processed_table *file, sl_error *err) {
    const char *name = file->path + sizeof SL_PROCESSED_DIRECTORY;
    if (strpbrk(name, "\r\n"))
        return sl_fail(err, SL_BAD_SETUP, "table \"%s\" cannot be published, since its name has a line break",
                       file->table->label);
    puts(name);
    return true;
}

static bool list_loaded_tables(sl_processed *processed, const sl_project *project, const char *manifest_path,
                               sl_error *err) {
    size_t count = 0;
    for (size_t i = 0; i < processed->table_count; i++) {
        if (!processed->tables[i].table->rules.load) continue;
        if (!print_file_name(&processed->tables[i], err)) return false;
        processed->tables[count++] = processed->tables[i];
    }
    processed->table_count = count;
    json_t *manifest = sl_processed_to_json(processed, project);
    const bool ok = sl_replace_json_file(manifest_path, manifest, err);
    json_decref(manifest);
    return ok;
}

bool sl_list_published_files(const char *manifest_path, sl_error *err) {
    sl_project *project = sl_project_open(err);
    sl_processed *processed = project ? sl_processed_open(project, err) : nullptr;
    const bool ok = processed && list_loaded_tables(processed, project, manifest_path, err);
    sl_processed_free(processed);
    sl_project_free(project);
    return ok;
}
