/* inferred_project.h: the project that stage --init infers, and the inference steps in execution order. A constraint
 * that would reject or merge a row of the current exports is only proposed, in a comment. Everything is allocated in
 * the project's arena. */
#pragma once
#include "cli/program.h"
#include "project/source.h"
#include "stage/ingest/export_discovery.h"
#include "stage/init/column_profile.h"

enum { SL_MIN_SIGNIFICANT_ROWS = 10 }; /* fewer rows may be distinct, or match, by chance */

/* An export, a member of an archive, or one sheet of either. */
typedef struct {
    const sl_export *export;
    size_t member_index;
    const char *name;     /* under import_manual */
    const char *sheet;    /* NULL unless its workbook has several */
    const char *encoding; /* NULL unless detection holds the file back and suggests this one */
    sl_names headers;
    bool headerless;
    bool has_unterminated_row; /* its last row has no line end */
    uint64_t row_count;
    uint32_t pass_count; /* times the reader starts the file; only the last pass counts */
} sl_profiled_file;

typedef struct {
    const char *name;
    uint32_t hints;    /* sl_name_hint flags */
    size_t file_count; /* files that have this column */
    sl_column_profile profile;
    sl_type_id type;
    const char *rationale;
} sl_inferred_column;

typedef struct sl_inferred_table sl_inferred_table;

typedef struct {
    size_t column_indexes[3], count; /* two are inferred, and `unpivot` adds one */
    bool proposed;
    const char *rationale;
} sl_inferred_key;

typedef struct {
    size_t column_index;
    sl_inferred_table *parent;
    bool proposed;
    const char *rationale;
} sl_inferred_foreign_key;

/* A config line that comparing a table's files suggests. */
typedef struct {
    const char *line; /* NULL if the files show no need */
    bool proposed;
    const char *rationale;
} sl_inferred_setting;

struct sl_inferred_table {
    sl_source source;        /* source.name is the table name; alias i belongs to column i */
    sl_names name_words;     /* stable words of the first file's name */
    bool has_exact_patterns; /* the patterns are the literal file names */
    sl_profiled_file *files;
    size_t file_count;
    uint64_t row_count;
    sl_inferred_column *columns;
    size_t column_count;
    sl_format_stats format_stats; /* summed over its number and date columns */
    const sl_inferred_column *latest;
    sl_inferred_key key; /* count is 0 if none was found */
    sl_inferred_foreign_key *foreign_keys;
    size_t foreign_key_count;
    sl_inferred_setting mode, parts, overlap, replace_by, unpivot;
};

typedef struct {
    const sl_run_context *run;
    sl_arena arena;
    sl_inferred_table *tables;
    size_t table_count;
    sl_names skipped_files;  /* files that belong to no table */
    sl_names excluded_files; /* skipped files that no pattern may match */
} sl_inferred_project;

/* Reads every export and passes each file or sheet to sl_assign_file_to_table. */
[[nodiscard]] bool sl_profile_exports(sl_inferred_project *project, sl_error *err);
/* Adds `file` to a table with a similar name and headers, or to a new one. `profiles` has one item per header. */
void sl_assign_file_to_table(sl_inferred_project *project, const sl_profiled_file *file,
                             const sl_column_profile *profiles);
/* Sets each table's name and the patterns that match its files. */
void sl_infer_table_names(sl_inferred_project *project);
void sl_infer_column_types(sl_inferred_table *table, sl_arena *arena);
[[nodiscard]] bool sl_infer_primary_key(sl_inferred_project *project, sl_inferred_table *table, sl_error *err);
/* Sets table->mode, parts and replace_by, which apply to a table with a key. */
[[nodiscard]] bool sl_infer_replacement(sl_inferred_project *project, sl_inferred_table *table, sl_error *err);
[[nodiscard]] bool sl_infer_overlap(sl_inferred_project *project, sl_inferred_table *table, sl_error *err);
[[nodiscard]] bool sl_infer_foreign_keys(sl_inferred_project *project, sl_error *err);
/* Changes the columns and the key of a table with a column for each month or year. No step may read rows after it. */
void sl_infer_unpivot(sl_inferred_project *project, sl_inferred_table *table);

/* Returns the words of `file` that future exports will share: `orders` for `Orders 2024 (1).csv`. They come from its
 * base name, else from the nearest parent directory that has any. Sets *pattern to a pattern built from them. */
sl_names sl_get_stable_words(const char *file, sl_arena *arena, const char **pattern);
const char *sl_get_short_type_name(sl_type_id type); /* timestamp, not timestamp without time zone */
/* Whether `column` holds dates, by its type or its name. */
bool sl_is_date_column(const sl_inferred_column *column);
/* Returns the number of rows of `table` in which `column` is NULL, given its inferred type. */
uint64_t sl_count_blanks(const sl_inferred_table *table, const sl_inferred_column *column);

/* The printf arguments for "%llu row%s". */
#define SL_PLURAL_ARGS(count) (unsigned long long)(count), (count) == 1 ? "" : "s"
