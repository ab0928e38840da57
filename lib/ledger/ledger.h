/* ledger.h: a project's history in SQLite, for users to query: the runs, and the changes of each load.
 * No program depends on it, so it is not synced, and a missing or corrupt ledger is recreated.
 * Call open, add_load for each table, record_run and free, all under the project lock. */
#pragma once
#include "base/error.h"

typedef struct sl_ledger sl_ledger;

typedef struct {
    const char *warehouse; /* display name; never contains a password */
    const char *table;
    uint64_t inserted_count, updated_count, deleted_count;
} sl_ledger_load;

typedef struct {
    const char *program;
    double seconds;
    sl_status exit_code;
    const char *error, *result; /* final error message and JSON result; either may be NULL */
} sl_ledger_run;

/* Returns NULL and sets *err only if the ledger has a newer version. sl_ledger_record_run reports other errors. */
sl_ledger *sl_ledger_open(const char *path, sl_error *err);
/* Copies `load` for sl_ledger_record_run. Call it after the warehouse has committed. `ledger` may be NULL. */
void sl_ledger_add_load(sl_ledger *ledger, const sl_ledger_load *load);
/* Writes the run and its loads in one transaction. A corrupt file is first renamed to PATH.damaged. */
[[nodiscard]] bool sl_ledger_record_run(sl_ledger *ledger, const sl_ledger_run *run, sl_error *err);
void sl_ledger_free(sl_ledger *ledger); /* accepts NULL */
