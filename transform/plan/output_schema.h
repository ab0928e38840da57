/* output_schema.h: the columns and the key of a table's processed file. They follow from the DDL, the config and the
 * staged headers, before any row is read. */
#pragma once
#include "processed/processed.h"
#include "staging/staging.h"

typedef struct {
    sl_processed_column *columns; /* excludes the columns that a pivot adds */
    size_t column_count;
    sl_column_indexes key; /* column indexes in the DDL; empty for a keyless table */
    bool nulls_are_keys;   /* if false, all rows whose key contains a NULL are kept */
    bool has_input;
    bool is_referenced; /* by a foreign key or a generated id */
    sl_indexes entries; /* the manifest entries of its sources in ascending order, held ones included */
    sl_names headers;   /* the distinct headers of all its staged files */
} sl_output_schema;

/* Returns an array indexed by table, allocated in `arena`, or NULL with *err set. */
sl_output_schema *sl_build_output_schemas(const sl_project *project, const sl_staging *staging, sl_arena *arena,
                                          sl_error *err);

/* Returns the index in `columns` of the DDL's column, or -1 if the database fills it. */
int32_t sl_find_output_column(const sl_processed_column *columns, size_t count, size_t ddl_column);
/* Maps several DDL columns to their indexes in `file`. Returns false if the file lacks one. */
bool sl_find_output_columns(const sl_processed_table *file, sl_column_indexes declared, sl_arena *arena,
                            sl_column_indexes *out);
/* Returns the column's type in the processed file: for a generated id, the type of its natural key. */
sl_type sl_get_output_type(const sl_table *table, const sl_processed_column *columns, size_t count, size_t ddl_column);
/* Returns the source of `table` that `entry` belongs to, or NULL. */
const sl_source *sl_find_table_source(const sl_table *table, const sl_manifest_entry *entry);
/* Whether two lists have the same columns, in any order. */
bool sl_have_same_columns(sl_column_indexes a, sl_column_indexes b);
bool sl_has_column(sl_column_indexes columns, size_t column);
