#include "ledger/ledger.h"

#include <sqlite3.h>
#include <stdio.h>
#include <time.h>

#include "base/arena.h"
#include "base/memory.h"

enum { SCHEMA_VERSION = 1, BUSY_TIMEOUT_MS = 2000 };

static const char schema[] = "CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY, program TEXT NOT NULL,"
                             " started TEXT NOT NULL, seconds REAL NOT NULL, exit INTEGER NOT NULL,"
                             " error TEXT, result TEXT);"
                             "CREATE TABLE IF NOT EXISTS loads (run INTEGER NOT NULL REFERENCES runs,"
                             " warehouse TEXT NOT NULL, table_name TEXT NOT NULL, inserted INTEGER NOT NULL,"
                             " updated INTEGER NOT NULL, deleted INTEGER NOT NULL);";

struct sl_ledger {
    sl_arena arena;
    const char *path;
    time_t start_time;
    sqlite3 *db;
    int version; /* 0 for a new or unreadable file */
    sl_ledger_load *loads;
    size_t load_count;
};

static void open_database(sl_ledger *ledger) {
    sqlite3_stmt *query = nullptr;
    ledger->version = 0;
    sqlite3_open(ledger->path, &ledger->db);
    if (!ledger->db) sl_out_of_memory();
    sqlite3_busy_timeout(ledger->db, BUSY_TIMEOUT_MS);
    if (sqlite3_prepare_v2(ledger->db, "PRAGMA user_version", -1, &query, nullptr) == SQLITE_OK &&
        sqlite3_step(query) == SQLITE_ROW)
        ledger->version = sqlite3_column_int(query, 0);
    sqlite3_finalize(query);
}

sl_ledger *sl_ledger_open(const char *path, sl_error *err) {
    sl_ledger *ledger = sl_alloc(1, sizeof *ledger);
    ledger->path = sl_arena_copy_string(&ledger->arena, path);
    ledger->start_time = time(nullptr);
    open_database(ledger);
    if (ledger->version <= SCHEMA_VERSION) return ledger;
    sl_error_set(err, SL_BAD_ENVIRONMENT, "%s has version %d, which is newer than this program's %d", path,
                 ledger->version, SCHEMA_VERSION);
    sl_error_set_hint(err, "Upgrade Sluice.");
    sl_ledger_free(ledger);
    return nullptr;
}

void sl_ledger_add_load(sl_ledger *ledger, const sl_ledger_load *load) {
    if (!ledger) return;
    sl_ledger_load *copy = SL_ARENA_APPEND(&ledger->arena, ledger->loads, ledger->load_count);
    *copy = *load;
    copy->warehouse = sl_arena_copy_string(&ledger->arena, load->warehouse);
    copy->table = sl_arena_copy_string(&ledger->arena, load->table);
}

/* Returns the SQLite result code. */
static int write_run(const sl_ledger *ledger, const sl_ledger_run *run) {
    sqlite3_str *script = sqlite3_str_new(ledger->db);
    sqlite3_str_appendall(script, "PRAGMA synchronous = OFF; BEGIN IMMEDIATE;");
    if (ledger->version < SCHEMA_VERSION)
        sqlite3_str_appendf(script, "%s PRAGMA user_version = %d;", schema, SCHEMA_VERSION);
    sqlite3_str_appendf(script,
                        "INSERT INTO runs (program, started, seconds, exit, error, result) VALUES"
                        " (%Q, strftime('%%Y-%%m-%%dT%%H:%%M:%%SZ', %lld, 'unixepoch'), %.3f, %d, %Q, %Q);",
                        run->program, (long long)ledger->start_time, run->seconds, (int)run->exit_code, run->error,
                        run->result);
    for (const sl_ledger_load *load = ledger->loads; load && load < ledger->loads + ledger->load_count; load++)
        sqlite3_str_appendf(script, "INSERT INTO loads SELECT max(id), %Q, %Q, %lld, %lld, %lld FROM runs;",
                            load->warehouse, load->table, (long long)load->inserted_count,
                            (long long)load->updated_count, (long long)load->deleted_count);
    sqlite3_str_appendall(script, "COMMIT");
    char *text = sqlite3_str_finish(script);
    if (!text) sl_out_of_memory();
    const int code = sqlite3_exec(ledger->db, text, nullptr, nullptr, nullptr);
    sqlite3_free(text);
    return code;
}

bool sl_ledger_record_run(sl_ledger *ledger, const sl_ledger_run *run, sl_error *err) {
    int code = write_run(ledger, run);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
        sqlite3_close(ledger->db);
        ledger->db = nullptr;
        if (rename(ledger->path, sl_arena_printf(&ledger->arena, "%s.damaged", ledger->path)) != 0)
            return sl_fail_errno(err, "cannot set the damaged %s aside", ledger->path);
        open_database(ledger);
        code = write_run(ledger, run);
    }
    if (code == SQLITE_OK) return true;
    sl_error_set(err, SL_BAD_ENVIRONMENT, "this run is not recorded in %s: %s", ledger->path, sqlite3_errstr(code));
    return sl_fail_hint(err, "No data depends on that file, and it may be deleted.");
}

void sl_ledger_free(sl_ledger *ledger) {
    if (!ledger) return;
    sqlite3_close(ledger->db);
    sl_arena_free(&ledger->arena);
    free(ledger);
}
