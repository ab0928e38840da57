/* processed.h: data/processed/manifest.json, which transform writes and load reads.
 * The manifest is published after the files that it lists, so a file that does not match it is incomplete or edited. A
 * table with a key is in key order, unless [table] order is set. */
#pragma once
#include <jansson.h>

#include "base/atomic_file.h"
#include "project/project.h"
#include "staging/ancestry.h"

#define SL_PROCESSED_MANIFEST SL_PROCESSED_DIRECTORY "/manifest.json"

typedef struct {
    const char *name;
    sl_type type;             /* type of the values in the file */
    int32_t column_index;     /* index in the DDL table, or -1 for a column added by a pivot */
    bool has_source;          /* false if only the default or NULL: inserted, never updated */
    bool database_fills_null; /* NULL represents a default that only the database can compute */
    /* If the file contains a natural key instead of a generated id, load stores
     * (SELECT id_column FROM id_table WHERE natural_column = value). Otherwise all three are NULL. */
    const sl_table *id_table;
    const char *id_column, *natural_column;
    /* For the id that an as-of lookup finds, the natural key is these columns of id_table. The file has their texts as
     * a JSON array of strings without spaces, and natural_column is only a label. Otherwise empty. */
    sl_names composite_key;
} sl_processed_column;

typedef struct {
    const sl_table *table;
    const char *path;
    uint64_t row_count, size;
    sl_digest digest;             /* of the file */
    sl_digest rules_digest;       /* of the table's DDL and config, including its dependencies */
    sl_processed_column *columns; /* in file order */
    size_t column_count;
    /* Indexes into `columns`. A key from a nullable UNIQUE may contain NULL; such rows are all kept. `latest` is empty
     * unless all of its columns are in the file. */
    sl_column_indexes key, latest;
    sl_column_indexes unevaluated_checks; /* indexes into table->checks of those that transform left to the database */
    bool has_held_input;                  /* a held file feeds the table, or a table that it depends on */
} sl_processed_table;

typedef struct {
    sl_arena arena;
    sl_processed_table *tables; /* every table of the project, parents first */
    size_t table_count;
    sl_ancestry ancestry; /* of staging */
    bool has_ancestry;    /* false in format version 1 */
} sl_processed;

/* Returns NULL and sets *err if transform has not run, or has not run since ddl.sql or the config changed. */
sl_processed *sl_processed_open(const sl_project *project, sl_error *err);
json_t *sl_processed_to_json(const sl_processed *processed, const sl_project *project); /* the manifest */
void sl_processed_free(sl_processed *processed);                                        /* accepts NULL */

/* Makes `column` carry the natural key of a row of `parent` in place of its column `id_name`. Returns false and changes
 * nothing if `parent` lacks a column, or a key that is not composite has several. */
bool sl_link_generated_id(sl_processed_column *column, const sl_table *parent, const char *id_name, sl_names key_names,
                          bool is_composite, sl_arena *arena);
const char *sl_make_processed_path(const sl_table *table, sl_arena *arena);
/* Returns the path in data/cache of the table's file of this `kind`. */
const char *sl_make_table_cache_path(const sl_table *table, const char *kind, sl_arena *arena);
/* The version of a table's file before its first change since the last load. transform links it there, and load reads
 * the keys of deleted rows from it and removes it. It is a cache, and may be absent. */
const char *sl_make_previous_path(const sl_table *table, sl_arena *arena);
[[nodiscard]] bool sl_write_processed_header(const sl_processed_table *table, sl_output *output, sl_error *err);
/* Convert one table's manifest entry. _from_json returns false if it is corrupt or does not match `project`. */
json_t *sl_processed_table_to_json(const sl_processed_table *table);
bool sl_processed_table_from_json(json_t *json, const sl_project *project, sl_arena *arena, sl_processed_table *out);
