/* connection.c: the database file, its transaction, and statement execution. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "load/sqlite/sqlite.h"

constexpr size_t MAX_CACHE_SIZE = 64 * SL_MIB;
enum { INTERRUPT_CHECK_STEPS = 100000 };

bool sl_sqlite_fail(sl_warehouse *self, sl_error *err) {
    sqlite3 *db = sl_as_sqlite(self)->db;
    const int code = sqlite3_errcode(db), system_errno = sqlite3_system_errno(db);
    if (code == SQLITE_INTERRUPT) return sl_check_interrupt(err) && sl_fail(err, SL_BAD_ENVIRONMENT, "interrupted");
    const bool is_row_error = code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG;
    const int extended_code = sqlite3_extended_errcode(db);
    self->is_unique_violation =
        extended_code == SQLITE_CONSTRAINT_UNIQUE || extended_code == SQLITE_CONSTRAINT_PRIMARYKEY;
    sl_warehouse_fail(
        self, is_row_error ? SL_ROW_ERROR_UNIDENTIFIED : SL_ROW_ERROR_NONE, sqlite3_errmsg(db),
        system_errno && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) ? strerror(system_errno) : nullptr, err);
    if (code == SQLITE_BUSY)
        return sl_fail_hint(
            err, "Nothing was loaded: another program is using the file. Run again when it has ended, or wait "
                 "longer with --lock-timeout SECONDS.");
    if (code == SQLITE_NOTADB || code == SQLITE_CORRUPT)
        return sl_fail_hint(err, "Restore the file, or move it away: load will recreate it.");
    return false;
}

static bool visit_row(sqlite3_stmt *statement, const sl_row_visitor *visitor, sl_buffer *buffer, sl_error *err) {
    const int count = sqlite3_column_count(statement);
    sl_text *cells = (sl_text *)(void *)sl_buffer_reserve(buffer, (size_t)count * sizeof *cells);
    for (int i = 0; i < count; i++) {
        const void *data = visitor->is_binary ? sqlite3_column_blob(statement, i) : sqlite3_column_text(statement, i);
        cells[i] = sl_make_text(data, (size_t)sqlite3_column_bytes(statement, i));
    }
    return visitor->visit_row(visitor->context, cells, (size_t)count, err);
}

static bool run_statements(sl_warehouse *self, const char *sql, const sl_text *blob, const sl_row_visitor *visitor,
                           sl_error *err) {
    sl_buffer buffer = {};
    bool ok = sl_check_interrupt(err);
    while (ok && *sql) {
        sqlite3_stmt *statement = nullptr;
        int code = sqlite3_prepare_v2(sl_as_sqlite(self)->db, sql, -1, &statement, &sql);
        if (statement && blob) code = sqlite3_bind_blob(statement, 1, blob->data, (int)blob->len, SQLITE_STATIC);
        if (statement && code == SQLITE_OK)
            while (ok && (code = sqlite3_step(statement)) == SQLITE_ROW)
                ok = !visitor || visit_row(statement, visitor, &buffer, err);
        ok = ok && (code == SQLITE_OK || code == SQLITE_DONE || sl_sqlite_fail(self, err));
        sqlite3_finalize(statement);
    }
    sl_buffer_free(&buffer);
    return ok;
}

static bool execute_sql(sl_warehouse *self, const char *sql, const sl_text *blob, uint64_t *affected_count,
                        sl_error *err) {
    if (!run_statements(self, sql, blob, nullptr, err)) return false;
    if (affected_count) *affected_count = (uint64_t)sqlite3_changes64(sl_as_sqlite(self)->db);
    return true;
}

static bool select_rows(sl_warehouse *self, const char *sql, const sl_row_visitor *visitor, sl_error *err) {
    return run_statements(self, sql, nullptr, visitor, err);
}

/* SQLite has no per-table change counter, so external writes are detected by the modification times of its files. A
 * file in the cache directory stores their signature after the last load. */
static const char *get_signature_path(sl_sqlite *self) {
    return sl_format(&self->base, SL_CACHE_DIRECTORY "/%s.seen", strrchr(self->path, '/') + 1);
}

static sl_digest_hex compute_file_signature(sl_sqlite *self) {
    const char *const paths[] = {self->path, sl_format(&self->base, "%s-wal", self->path)};
    sl_digest digest = {};
    for (size_t i = 0; i < SL_COUNT(paths); i++) {
        struct stat file;
        if (stat(paths[i], &file) != 0 || !file.st_size) continue;
        const int64_t metadata[] = {(int64_t)file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
        digest = sl_digest_combine(digest, metadata, sizeof metadata);
    }
    return sl_digest_format(digest);
}

static bool matches_saved_signature(sl_sqlite *self) {
    sl_buffer saved = {};
    sl_error unused;
    const bool matches = sl_read_file(get_signature_path(self), SL_KIB, &saved, &unused) &&
                         strcmp(sl_buffer_to_string(&saved), compute_file_signature(self).text) == 0;
    sl_buffer_free(&saved);
    return matches;
}

/* Ignores errors: without the signature, the next load only compares more rows. */
static void save_signature(sl_sqlite *self) {
    sl_error unused;
    FILE *file = !matches_saved_signature(self) && sl_create_directory(SL_CACHE_DIRECTORY, &unused)
                     ? fopen(get_signature_path(self), "we")
                     : nullptr;
    if (!file) return;
    fputs(compute_file_signature(self).text, file);
    fclose(file);
}

static bool begin_transaction(sl_warehouse *self, sl_error *err) {
    sl_sqlite *sqlite = sl_as_sqlite(self);
    const char *any_object = nullptr;
    /* Rows that swap values need deferred foreign key checks. */
    const char *sql = sl_format(self, "BEGIN %s; PRAGMA defer_foreign_keys = %d",
                                self->options.read_only ? "" : "IMMEDIATE", !self->diagnostic_mode);
    if (!sl_execute(self, sql, err) || !sl_query_text(self, "SELECT 1 FROM sqlite_schema LIMIT 1", &any_object, err))
        return false;
    sqlite->is_new = !any_object;
    sqlite->is_unmodified = matches_saved_signature(sqlite);
    return true;
}

static bool commit_transaction(sl_warehouse *self, sl_error *err) {
    sl_sqlite *sqlite = sl_as_sqlite(self);
    sqlite->committed = sl_execute(self, "COMMIT", err);
    /* The first load is faster without a write-ahead log. With one, later loads and readers never block each other. */
    if (sqlite->committed && sqlite->is_new)
        sqlite3_exec(sqlite->db, "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
    return sqlite->committed;
}

static void rollback_transaction(sl_warehouse *self) {
    sqlite3 *db = sl_as_sqlite(self)->db;
    if (!sqlite3_get_autocommit(db)) sqlite3_exec(db, "ROLLBACK", nullptr, nullptr, nullptr);
    sl_sqlite_clear_catalog(self);
}

static void close_file(sl_warehouse *self) {
    sl_sqlite *sqlite = sl_as_sqlite(self);
    sqlite3_close(sqlite->db);
    if (sqlite->committed) save_signature(sqlite);
    sl_sqlite_clear_catalog(self);
    sl_arena_free(&sqlite->value_arena);
    sl_arena_free(&self->arena);
    free(self);
}

static bool get_change_token(sl_warehouse *, sl_load_target *target, sl_error *) {
    target->info.change_token = "";
    return true;
}

static bool find_internal_table(sl_warehouse *self, const char *name, const sl_targets *, const char **prefix,
                                bool *exists, sl_error *err) {
    const char *match = nullptr;
    const bool ok = sl_query_cell(self, &match, err, "SELECT 1 FROM sqlite_schema WHERE name = '%s'", name);
    *prefix = "";
    *exists = match;
    return ok;
}

static const char *build_exact_sql(sl_warehouse *self, const char *expression, const sl_type *) {
    return sl_format(self, "%s COLLATE BINARY", expression);
}

static const char *build_equal_sql(sl_warehouse *self, const char *column) {
    return sl_format(self, "t.%s IS s.%s", column, column);
}

static const char *build_placeholder_sql(sl_warehouse *self, const sl_type *type, const char *max_value,
                                         const char *number) {
    const bool is_integer = type->id == SL_SMALLINT || type->id == SL_INTEGER || type->id == SL_BIGINT;
    return is_integer ? sl_format(self, "%s + %s", max_value, number)
                      : sl_format(self, "' ' || hex(%s) || '_'", number);
}

static const sl_warehouse_ops sqlite_ops = {
    .blob_type = "blob",
    .overriding_clause = "",
    .no_undo_clause = "OR FAIL", /* needs no statement journal */
    .citext_function = SL_INTERNAL_PREFIX "lower",
    .excludes_writers = true,
    .rebuild_hint = "SQLite has no ALTER TABLE for this. Rename or drop the table, and load will recreate and fill it; "
                    "or change ddl.sql to match.",
    .begin = begin_transaction,
    .commit = commit_transaction,
    .rollback = rollback_transaction,
    .close = close_file,
    .execute = execute_sql,
    .select = select_rows,
    .copy_open = sl_sqlite_copy_open,
    .copy_encode = sl_sqlite_copy_encode,
    .copy_send = sl_sqlite_copy_send,
    .copy_close = sl_sqlite_copy_close,
    .describe_table = sl_sqlite_describe_table,
    .get_change_token = get_change_token,
    .compare_definitions = sl_sqlite_compare_definitions,
    .execute_migration_sql = sl_sqlite_execute_migration_sql,
    .finish_tables = sl_sqlite_create_views,
    .create_tables = sl_sqlite_create_tables,
    .enforce_foreign_keys = sl_sqlite_enforce_foreign_keys,
    .get_type_name = sl_sqlite_get_type_name,
    .find_internal_table = find_internal_table,
    .build_column_sql = sl_sqlite_build_column_sql,
    .build_text_sql = sl_sqlite_build_text_sql,
    .build_json_array_sql = sl_sqlite_build_json_array_sql,
    .build_element_sql = sl_sqlite_build_element_sql,
    .build_exact_sql = build_exact_sql,
    .build_order_sql = sl_sqlite_build_order_sql,
    .build_equal_sql = build_equal_sql,
    .build_placeholder_sql = build_placeholder_sql,
};

static int is_stop_requested(void *) {
    sl_error stop_error;
    return !sl_check_interrupt(&stop_error);
}

sl_warehouse *sl_sqlite_open(const char *path, const sl_warehouse_options *options, sl_error *err) {
    sl_sqlite *sqlite = sl_alloc(1, sizeof *sqlite);
    sl_warehouse *self = &sqlite->base;
    *self = (sl_warehouse){.ops = &sqlite_ops, .options = *options};
    sqlite->path = path;
    self->display_name = sl_format(self, "SQLite file %s", path);
    const bool in_memory = options->read_only && access(path, F_OK) != 0;
    const size_t cache_kib = SL_MIN(options->resources.memory_budget / 8, MAX_CACHE_SIZE) / SL_KIB;
    bool ok =
        (sqlite3_open_v2(in_memory ? ":memory:" : path, &sqlite->db,
                         SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr) == SQLITE_OK &&
         sl_sqlite_add_functions(sqlite)) ||
        sl_sqlite_fail(self, err);
    if (ok) {
        sqlite3_busy_timeout(sqlite->db,
                             1000 * (int)(options->lock_seconds ? options->lock_seconds : SL_DEFAULT_LOCK_SECONDS));
        sqlite3_progress_handler(sqlite->db, INTERRUPT_CHECK_STEPS, is_stop_requested, nullptr);
        ok = sl_execute_format(self, err,
                               "PRAGMA page_size = 16384; PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA "
                               "cache_size = -%zu; PRAGMA temp.cache_size = -%zu; PRAGMA query_only = %d",
                               cache_kib, cache_kib, options->read_only);
    }
    if (ok) return self;
    close_file(self);
    return nullptr;
}
