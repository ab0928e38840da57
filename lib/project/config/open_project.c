/* open_project.c: reads ddl.sql, and applies the config to it. */
#include <unistd.h>

#include "base/memory.h"
#include "project/config/config.h"
#include "project/ddl/ddl.h"
#include "project/digests.h"
#include "project/text_file.h"

static bool read_ddl(sl_project *project, sl_error *err) {
    sl_arena arena = {};
    const char *text = nullptr;
    bool ok = sl_text_file_read(SL_DDL_FILE, SL_DDL_MAX_BYTES, &arena, &text, err);
    if (ok && !text) {
        char *directory = getcwd(nullptr, 0);
        ok = sl_fail(err, SL_BAD_SETUP, "there is no " SL_DDL_FILE " in %s", directory ? directory : "this directory");
        sl_error_set_hint(err, "Name the project directory with -C DIR, or put exports in " SL_EXPORTS_DIRECTORY
                               " and run stage --init.");
        free(directory);
    }
    ok = ok && sl_ddl_parse(text, project, err);
    sl_arena_free(&arena);
    return ok;
}

sl_project *sl_project_open(sl_error *err) {
    sl_project *project = sl_alloc(1, sizeof *project);
    sl_config config;
    const char *timezone = nullptr;
    if (!read_ddl(project, err) || !sl_config_read(&project->arena, &config, err) ||
        !sl_config_apply(&config, project, &timezone, err) || !sl_config_read_corrections(project, err)) {
        sl_project_free(project);
        return nullptr;
    }
    sl_project_index_patterns(project);
    sl_project_set_digests(project, timezone);
    return project;
}
