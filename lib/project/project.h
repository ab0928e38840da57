/* project.h: ddl.sql and config, parsed and validated. Read-only once open.
 * Paths are relative: a program first changes to the project directory. */
#pragma once
#include "project/corrections.h"
#include "project/sql.h"
#include "project/table.h"

#define SL_DDL_FILE "ddl.sql"
#define SL_ENV_FILE ".env"
#define SL_PIPELINE_FILE "config/pipeline.ini"
#define SL_SOURCES_DIRECTORY "config/sources"
#define SL_TABLES_DIRECTORY "config/tables"
#define SL_DATA_DIRECTORY "data"
#define SL_LEDGER_FILE "data/ledger.db"
#define SL_EXPORTS_DIRECTORY "data/import_manual"
#define SL_STAGING_DIRECTORY "data/staging"
#define SL_PROCESSED_DIRECTORY "data/processed"
#define SL_CACHE_DIRECTORY "data/cache" /* may be deleted between runs */
#define SL_REPORTS_DIRECTORY "reports"

typedef enum {
    SL_OBJECT_SCHEMA,
    SL_OBJECT_EXTENSION,
    SL_OBJECT_TYPE,
    SL_OBJECT_SEQUENCE,
    SL_OBJECT_FUNCTION,
    SL_OBJECT_VIEW,
    SL_OBJECT_AUXILIARY /* a collation, text search object, operator or cast */
} sl_object_kind;

/* A non-table object that ddl.sql creates. Each `sql`, here and in a table, may hold several statements. */
typedef struct {
    sl_object_kind kind;
    const char *name, *sql_name, *sql;
    const char *exists_sql; /* for an auxiliary object: a query that returns a row if it exists */
    int64_t line;
    bool after_tables; /* true for a view, or a type or function that refers to a table */
} sl_object;

typedef struct {
    sl_arena arena;
    sl_table *tables; /* in the order of ddl.sql */
    size_t table_count;
    sl_source *sources; /* from config/sources, plus a default source for each table that needs one */
    size_t source_count;
    sl_name_index labels, source_names; /* indexed like `tables` and `sources` */
    sl_multimap sources_by_prefix;      /* see sl_project_index_patterns */
    sl_names ignore_patterns;           /* [pipeline] ignore */
    sl_object *objects;
    size_t object_count;
    sl_corrections corrections;
    sl_error *warnings; /* non-fatal problems, for one program to print */
    size_t warning_count;
    const sl_time_zone *zone; /* of [pipeline]; NULL when none is set */
    sl_time_zone **zones;     /* owns the zones of the project and its sources */
    size_t zone_count;
    sl_digest digest; /* covers all tables, sources and corrections */
} sl_project;

sl_project *sl_project_open(sl_error *err); /* NULL with *err set */
void sl_project_free(sl_project *project);  /* accepts NULL */
void sl_project_free_members(sl_project *project);

const sl_table *sl_project_find_table(const sl_project *project, const char *name);   /* NULL if none matches */
const sl_table *sl_project_find_label(const sl_project *project, const char *label);  /* exact match, or NULL */
const sl_source *sl_project_find_source(const sl_project *project, const char *name); /* NULL if none matches */
/* Indexes the sources by the literal prefixes of their patterns, for sl_project_match_sources. sl_project_open calls
 * it. */
void sl_project_index_patterns(sl_project *project);
/* Finds the sources whose most specific pattern best matches `file`, a path under import_manual. Writes at most
 * source_count of them to `out` and returns the count. */
size_t sl_project_match_sources(const sl_project *project, const char *file, const sl_source **out);
/* Whether [pipeline] ignore matches `file`. It applies only to files that match no source. */
bool sl_project_ignores_file(const sl_project *project, const char *file);

/* Sets *out to variable `name` from the environment, else from .env, else NULL. An empty value is not NULL. */
[[nodiscard]] bool sl_env_get_value(const char *name, sl_arena *arena, const char **out, sl_error *err);

/* Internal to lib/project. Returns the new warning, so that the caller can add a hint. */
sl_error *sl_project_add_warning(sl_project *project, const char *file, int64_t line, const char *message);
