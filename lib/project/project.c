#include "project/project.h"

#include "base/memory.h"

void sl_project_free_members(sl_project *project) {
    for (size_t i = 0; i < project->zone_count; i++) sl_zone_free(project->zones[i]);
    sl_map_free(&project->corrections.index);
    sl_name_index_free(&project->labels);
    sl_name_index_free(&project->source_names);
    sl_multimap_free(&project->sources_by_prefix);
    sl_arena_free(&project->arena);
}

void sl_project_free(sl_project *project) {
    if (project) sl_project_free_members(project);
    free(project);
}

sl_error *sl_project_add_warning(sl_project *project, const char *file, int64_t line, const char *message) {
    sl_error *warning = SL_ARENA_APPEND(&project->arena, project->warnings, project->warning_count);
    return sl_error_set_location(sl_error_set(warning, SL_BAD_SETUP, "%s", message), file, line);
}

static int32_t find_qualified_table(const sl_project *project, const char *name) {
    sl_arena arena = {};
    sl_names names = {};
    for (const sl_table *table = project->tables; table < project->tables + project->table_count; table++)
        sl_names_add(&names, sl_arena_printf(&arena, "%s.%s", table->schema ? table->schema : "public", table->name),
                     &arena);
    const int32_t index = sl_name_find(names, name);
    sl_arena_free(&arena);
    return index;
}

const sl_table *sl_project_find_table(const sl_project *project, const char *name) {
    int32_t index = sl_name_index_find(&project->labels, name);
    if (index == SL_NAME_NOT_FOUND && strchr(name, '.')) index = find_qualified_table(project, name);
    return index < 0 ? nullptr : &project->tables[index];
}

const sl_table *sl_project_find_label(const sl_project *project, const char *label) {
    const int32_t index = sl_name_index_find(&project->labels, label);
    return index >= 0 && strcmp(project->tables[index].label, label) == 0 ? &project->tables[index] : nullptr;
}

const sl_source *sl_project_find_source(const sl_project *project, const char *name) {
    const int32_t index = sl_name_index_find(&project->source_names, name);
    return index < 0 ? nullptr : &project->sources[index];
}
