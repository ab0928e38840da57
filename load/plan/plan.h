/* plan.h: the changes that a load must make to one table, computed before any write. */
#pragma once
#include "load/receipts/receipt_store.h"
#include "load/warehouse/migration.h"

/* Internal columns that follow the data cells of a changed row. */
#define SL_ROW_NUMBER SL_INTERNAL_PREFIX "row"
#define SL_ROW_IDENTITY SL_INTERNAL_PREFIX "identity"
#define SL_ROW_PREVIOUS_LATEST SL_INTERNAL_PREFIX "was" /* hash of the loaded `latest` cells, or one of: */
enum { SL_PREVIOUS_NONE = -1, SL_PREVIOUS_UNKNOWN = -2, SL_PREVIOUS_OWNED = -3 };
enum { SL_INTERNAL_COLUMN_COUNT = 3 };

typedef enum {
    SL_METHOD_SKIP,  /* the warehouse already has this exact file */
    SL_METHOD_BULK,  /* the table is new or empty, and the file can be copied directly into it */
    SL_METHOD_MERGE, /* `changes` are applied through a temporary table */
} sl_load_method;

typedef enum {
    SL_DELETION_ENABLED,
    SL_DELETION_DISABLED,     /* delete = no, without --prune */
    SL_DELETION_SUSPENDED,    /* a held file feeds the table, or a table that it depends on */
    SL_DELETION_NO_PRIVILEGE, /* the role lacks DELETE */
    SL_DELETION_NO_ROW_ID,    /* no expression identifies a row */
} sl_deletion_mode;

typedef struct {
    uint64_t sent_count;
    uint64_t new_row_count, changed_count; /* sent rows never loaded; loaded with other values */
    uint64_t missing_count;                /* new rows that were loaded before and deleted externally */
    uint64_t stale_count;                  /* loaded rows that are no longer in processed */
    uint64_t stale_keyless_count, new_stale_count;
    uint64_t unconfirmed_count; /* stale rows that only --prune deletes */
    /* Set when the plan is applied: */
    uint64_t referenced_count, annotated_count,
        skipped_count; /* stale rows that stay; skipped by a trigger or policy */
    uint64_t inserted_count, updated_count, deleted_count;
    uint64_t blocked_count, blocked_new_count; /* changes left out for a UNIQUE value; those that are new rows */
    uint64_t superseded_count;                 /* not loaded because another writer's row is newer */
} sl_load_stats;

typedef struct {
    sl_load_target *target;
    sl_receipt_layout layout;
    sl_hash_spec hash_spec;      /* `layout` resolved against the file's columns */
    const sl_receipt *previous;  /* NULL if the table has no rows loaded by this project */
    int64_t obsolete_receipt_id; /* this project's receipt to overwrite; or 0 */
    sl_load_method method;
    bool uses_delta;          /* the file was not read, so it must be verified before the commit */
    bool resend_all;          /* also send the rows that the receipt lists */
    sl_spool normalized_rows; /* CSV records that replace the file's; see sl_normalize_rows */
    sl_spool changes;         /* CSV records */
    sl_deletion_mode deletion;
    bool prune;                                   /* --prune is set, and applies to this table */
    bool is_unconfirmed, has_unconfirmed_keyless; /* as in sl_receipt */
    sl_spool stale_rows;                          /* fingerprints of the stale rows to delete */
    sl_spool kept_rows;                           /* fingerprints of the other stale rows */
    sl_spool stale_keys;                          /* CSV records: keys that probably include those of `stale_rows` */
    sl_spool placeholder_rows;     /* fingerprints of stale rows given placeholder values; must be deleted */
    sl_spool log;                  /* fingerprints to store */
    bool rewrite_log;              /* `log` replaces the stored log */
    const char *first_blocked_row; /* for messages; set if stats.blocked_count is not 0 */
    sl_load_stats stats;
} sl_load_plan;

typedef struct {
    sl_warehouse *warehouse;
    sl_receipt_store receipt_store;
    const char *project_id;
    const sl_processed *processed;
    sl_targets targets;
    sl_load_plan *plans;         /* one per target */
    sl_names cleanup_statements; /* executed last */
    sl_names blocked_tables;     /* labels: in an earlier attempt, a stale row may have held a needed UNIQUE value */
    sl_migration migration;
    bool prune, keep_existing, migrate;
    bool force_audit; /* the receipts may not match the table contents */
} sl_load;

static inline bool sl_is_blocked_table(const sl_load *load, const sl_load_target *target) {
    return sl_names_contain(load->blocked_tables, target->table->label);
}

/* Adds the differences in columns and keys to load->migration. */
void sl_compare_tables(sl_load *load);
/* Sets each plan's `previous`, or with --keep-existing its `obsolete_receipt_id`. Fails with exit code 2 if staging
 * does not continue a receipt and no option resolves that. */
[[nodiscard]] bool sl_find_project_receipts(sl_load *load, sl_error *err);
/* Call after sl_find_project_receipts. The plans of the parent tables must already be built. */
[[nodiscard]] bool sl_build_load_plan(sl_load *load, sl_load_plan *plan, sl_error *err);
/* Returns a digest of the file and its column mapping. */
sl_digest sl_compute_plan_digest(const sl_load_plan *plan);
/* Returns the digest of the file that plan->previous records, if it was loaded under the plan's column mapping. */
sl_digest sl_get_loaded_file_digest(const sl_load_plan *plan);
/* Returns whether the file's rows can be copied into the table as they are. */
bool sl_can_bulk_load(const sl_load_target *target);
void sl_load_plan_free(sl_load_plan *plan);

/* Returns the settings on which the text of the plan's normalized rows depends; "" if it needs no normalization. */
const char *sl_get_text_format(const sl_load_plan *plan);
/* Returns whether the previous receipt may have hashed another text of the same values. */
bool sl_has_text_format_changed(const sl_load_plan *plan);
/* Fills plan->normalized_rows if the warehouse may print a value that identifies a row differently from the file.
 * The table must exist. */
[[nodiscard]] bool sl_normalize_rows(const sl_load *load, sl_load_plan *plan, sl_error *err);
/* Returns the normalized rows, or else the file. */
sl_row_input sl_get_plan_rows(const sl_load_plan *plan);

/* The file's rows and the log's fingerprints, without the matching pairs that the prefilter found. */
typedef struct {
    bool applied; /* false if the memory budget was insufficient */
    sl_spool rows, log;
} sl_prefilter_result;

/* `log` must be the stored log of plan->previous. The caller frees the spools in *out. */
[[nodiscard]] bool sl_skip_unchanged_rows(const sl_load *load, const sl_load_plan *plan, const sl_spool *log,
                                          sl_prefilter_result *out, sl_error *err);
/* Compares `rows` (the plan's if NULL) with the fingerprints in `loaded_log`, and sets the plan's `changes`,
 * `stale_rows`, `kept_rows`, `log` and `stats` from the differences. */
[[nodiscard]] bool sl_compare_with_receipts(const sl_load *load, sl_load_plan *plan, const sl_row_input *rows,
                                            const sl_spool *loaded_log, sl_error *err);

/* Completes the plan from transform's delta and sets plan->uses_delta, or else sets *reason. The table must not need
 * an audit. */
[[nodiscard]] bool sl_compare_delta(const sl_load *load, sl_load_plan *plan, const char **reason, sl_error *err);

/* Fills plan->stale_keys from the receipt and `removed_rows` (the previous processed file if NULL), as far as they have
 * the keys. */
[[nodiscard]] bool sl_find_stale_keys(const sl_load *load, sl_load_plan *plan, const sl_processed_table *removed_rows,
                                      sl_error *err);
bool sl_has_indexed_key(const sl_load_plan *plan);

/* Resolves the column names of `layout` to indexes in `schema`, which must contain all of them. */
sl_hash_spec sl_make_hash_spec(const sl_receipt_layout *layout, sl_row_schema schema, sl_arena *arena);
bool sl_has_same_identity_columns(const sl_receipt_layout *a, const sl_receipt_layout *b);
/* Returns whether `receipt` is another project's receipt for this table, with comparable fingerprints. */
bool sl_is_other_project_receipt(const sl_load *load, const sl_load_plan *plan, const sl_receipt *receipt);
/* Returns the schema of a plan's `changes`. */
sl_row_schema sl_make_changes_schema(const sl_load_target *target, sl_arena *arena);
const char *sl_build_add_column_sql(sl_warehouse *w, const sl_load_target *target, const sl_column *column);
