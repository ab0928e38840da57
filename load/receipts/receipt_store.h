/* receipt_store.h: records the loaded rows in two internal tables, committed in the same transaction as the rows.
 * _sluice_loads has one receipt per project and table; _sluice_rows has the receipts' fingerprints, in blocks: the
 * log under the receipt's id, and a copy of those of its stale rows under the negated id. */
#pragma once
#include "load/warehouse/warehouse.h"

/* The columns hashed into a receipt's fingerprints, as in sl_hash_spec, and the pivot columns added so far. */
typedef struct {
    sl_names key, identity_columns, latest, pivot;
    sl_names sourced; /* the columns that have had a source under the current rules */
} sl_receipt_layout;

typedef struct {
    int64_t id; /* 0 until the receipt is stored */
    const char *project_id, *table;
    sl_digest file_digest, rules_digest;
    sl_revision revision;         /* of staging */
    bool is_unconfirmed;          /* it may be another project's, so only --prune deletes its rows */
    bool has_unconfirmed_keyless; /* only --prune deletes its keyless rows, which cannot be marked individually */
    uint64_t unconfirmed_count;   /* stale rows that only --prune deletes */
    const char *stale_keys;       /* CSV records: the keys of stale rows to retry; or NULL */
    sl_receipt_layout layout;
    const char *change_token;
    const char *text_format;                 /* of the hashed values; "" if they were hashed as the file has them */
    uint64_t row_count, stale_count;         /* rows that the project loaded; those no longer in processed */
    uint64_t stale_keyless_count;            /* stale rows without a key */
    uint64_t fingerprint_count, block_count; /* in the log */
    uint64_t stale_fingerprint_count;        /* in the copy; 0 if there is none */
    uint64_t ordered_count;                  /* length of the log prefix that lists a file's rows in order */
} sl_receipt;

typedef struct {
    sl_warehouse *warehouse;
    const char *loads_table, *rows_table; /* SQL names */
    bool exists;
    sl_receipt *receipts;
    size_t count;
    int64_t last_id;
} sl_receipt_store;

/* Reads all receipts. Leaves store->warehouse NULL if this role can neither use nor create the tables. */
[[nodiscard]] bool sl_receipt_store_open(sl_receipt_store *store, sl_warehouse *w, const sl_targets *targets,
                                         sl_error *err);
[[nodiscard]] bool sl_receipt_store_read_log(const sl_receipt_store *store, const sl_receipt *receipt, sl_spool *out,
                                             sl_error *err);
/* Fails where sl_receipt_store_read_log would, without transferring the log. */
[[nodiscard]] bool sl_receipt_store_check_log(const sl_receipt_store *store, const sl_receipt *receipt, sl_error *err);
/* Reads the copy of the fingerprints of the receipt's stale rows into the empty spool *out. */
[[nodiscard]] bool sl_receipt_store_read_stale_rows(const sl_receipt_store *store, const sl_receipt *receipt,
                                                    sl_spool *out, sl_error *err);
/* Stores `receipt` and appends `log` to its fingerprints, or replaces them with `log` if `rewrite` is set.
 * `stale_rows` replaces the copy of the stale rows' fingerprints, unless it is NULL. */
[[nodiscard]] bool sl_receipt_store_write(sl_receipt_store *store, sl_receipt *receipt, const sl_spool *log,
                                          bool rewrite, const sl_spool *stale_rows, sl_error *err);
/* Deletes the receipts of all projects for `table`. */
[[nodiscard]] bool sl_receipt_store_delete(const sl_receipt_store *store, const char *table, sl_error *err);
