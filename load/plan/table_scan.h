/* table_scan.h: finds a project's rows among the actual rows of a table. Receipts store only hashes, so this reads
 * every row, unless a clause selects some. */
#pragma once
#include "load/plan/plan.h"
#include "load/receipts/loaded_row_set.h"

typedef struct {
    const sl_receipt_layout *log_layout; /* layout of the fingerprints in `log` */
    const sl_receipt_layout *row_layout; /* layout of the fingerprints passed to `visit_row` */
    const sl_spool *log;                 /* fingerprints of the loaded rows */
    sl_row_schema extra_columns;         /* read as the last columns, */
    sl_names extra_sql;                  /* from these expressions over `t` */
    const char *clause_sql;              /* WHERE or ORDER BY clause; or NULL */
    const sl_hash_spec *row_hash_spec;   /* the file's spec, to read and hash all its columns; or NULL */
    void *context;
    /* Called for each row with its record, its fingerprint under `row_layout`, and the `loaded` fingerprint that it
     * matched (`value` is 0 if none). */
    void (*visit_row)(void *context, sl_text record, sl_row_fingerprint fingerprint, sl_row_fingerprint loaded,
                      sl_buffer *row_output);
    sl_fingerprint_filter *visit_missing; /* called for each loaded fingerprint that no row matched */
    sl_spool *row_output, *missing_output;
    sl_row_schema schema; /* set by the scan: the columns of a record */
} sl_table_scan;

[[nodiscard]] bool sl_scan_warehouse_table(const sl_load *load, const sl_load_target *target, sl_table_scan *scan,
                                           sl_error *err);

/* Replaces *loaded_log with the fingerprints, under the plan's layout, of the loaded rows that still exist; edited rows
 * get SL_ROW_HASH_UNKNOWN. With `adopt`, also includes unowned keyless rows, so that they are not loaded twice. */
[[nodiscard]] bool sl_audit_table(const sl_load *load, sl_load_plan *plan, bool adopt, sl_spool *loaded_log,
                                  sl_error *err);

/* Returns the file's column called `name`, or NULL. */
const sl_processed_column *sl_find_file_column(const sl_load_target *target, const char *name);
