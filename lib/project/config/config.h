/* config.h: applies config/ to a project whose DDL has been parsed. Internal to lib/project. */
#pragma once
#include "project/config/ini.h"
#include "project/project.h"

/* One file of config/sources or config/tables. */
typedef struct {
    const char *name; /* without .ini */
    const char *path;
    sl_ini ini;
} sl_config_file;

typedef struct {
    sl_config_file *items;
    size_t count;
} sl_config_files;

typedef struct {
    sl_ini pipeline;
    sl_config_files sources, tables;
} sl_config;

/* Reads all config files. A misplaced or misnamed file, which would otherwise be ignored, is an error. */
[[nodiscard]] bool sl_config_read(sl_arena *arena, sl_config *out, sl_error *err);
/* Lists `directory` in sorted order, without hidden files. A missing directory gives an empty list. */
[[nodiscard]] bool sl_config_list_directory(const char *directory, sl_arena *arena, sl_names *out, sl_error *err);

/* Sets the project's time zone and sources, and each table's rules. */
[[nodiscard]] bool sl_config_apply(const sl_config *config, sl_project *project, const char **timezone, sl_error *err);

/* Parses [pipeline] into *defaults, the initial settings of every source, and the project's own settings. */
[[nodiscard]] bool sl_config_parse_pipeline(sl_ini ini, sl_arena *arena, sl_source *defaults, sl_config_entry *timezone,
                                            sl_names *ignore_patterns, sl_error *err);
/* Applies `file`, which may have no entries, to *source, a copy of the [pipeline] defaults. */
[[nodiscard]] bool sl_config_parse_source(const sl_config_file *file, sl_arena *arena, sl_source *source,
                                          sl_error *err);
/* Applies `file` to `table`, except the `source` key, which is returned in *source. `labels` are the labels of all
 * tables. */
[[nodiscard]] bool sl_config_parse_table(const sl_config_file *file, sl_project *project, sl_names labels,
                                         sl_table *table, sl_config_entry *source, sl_error *err);
/* Fails if `file` names a column that no table uses and that is a typo of a used one. */
[[nodiscard]] bool sl_config_check_typos(const sl_config_file *file, sl_source *source, sl_project *project,
                                         sl_error *err);

/* Sets project->corrections, and counts them in their tables. The file is optional. */
[[nodiscard]] bool sl_config_read_corrections(sl_project *project, sl_error *err);
/* Validates table->rules.history, which is set. */
[[nodiscard]] bool sl_config_check_history(const sl_table *table, sl_error *err);
