/* session.c: statement execution, results, errors and the enclosing transaction. */
#include <poll.h>

#include "base/memory.h"
#include "base/parallel.h"
#include "load/postgres/postgres.h"

#define LOAD_LOCK_ID "126909663503205" /* "sluice" in ASCII */
enum { POLL_MILLISECONDS = 100 };

const char *sl_postgres_flatten_message(const char *message, sl_arena *arena) {
    char *line = sl_arena_strdup(arena, sl_text_trim(sl_text_from_cstr(message)));
    for (char *end = line; (end = strchr(end, '\n'));) {
        if (end[1] == '\t') *end++ = '.';
        *end = ' ';
    }
    return line;
}

/* Classifies an error by its SQLSTATE class. A trigger may raise any code, so it is detected by the source function. */
static sl_row_error_kind classify_error(const char *sqlstate, const PGresult *result) {
    const char class[] = {' ', sqlstate[0], sqlstate[1], ' ', '\0'};
    const char *function = PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION);
    if (function && strcmp(function, "exec_stmt_raise") == 0) return SL_ROW_ERROR_UNIDENTIFIED;
    if (strcmp(class, " 23 ") == 0 && PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL))
        return SL_ROW_ERROR_IDENTIFIED;
    return strstr(" 09 22 23 27 38 44 54 P0 ", class) ? SL_ROW_ERROR_UNIDENTIFIED : SL_ROW_ERROR_NONE;
}

bool sl_postgres_fail(sl_warehouse *self, const PGresult *result, sl_error *err) {
    sl_postgres *postgres = sl_as_postgres(self);
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!sqlstate && PQstatus(postgres->connection) == CONNECTION_BAD) {
        /* After a COPY, the server's last error is still unparsed. These calls pass it to the notice receiver. */
        PQclear(PQgetResult(postgres->connection));
        (void)PQisBusy(postgres->connection);
    }
    if (!sqlstate && postgres->fatal_message) {
        sqlstate = postgres->fatal_sqlstate;
        message = postgres->fatal_message;
    }
    snprintf(postgres->sqlstate, sizeof postgres->sqlstate, "%s", sqlstate ? sqlstate : "08006");
    sqlstate = postgres->sqlstate;
    sl_warehouse_fail(
        self, classify_error(sqlstate, result),
        sl_postgres_flatten_message(message ? message : PQerrorMessage(postgres->connection), &self->arena),
        PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL), err);
    /* Citus reports a worker's error in a COPY as internal_error. */
    self->is_unique_violation =
        strcmp(sqlstate, "23505") == 0 || (postgres->has_citus && strcmp(sqlstate, "XX000") == 0);
    self->is_access_denied = strcmp(sqlstate, "42501") == 0;
    self->is_transient_failure = strcmp(sqlstate, "40001") == 0 || strcmp(sqlstate, "40P01") == 0;
    if (self->row_error) return false;
    if (strcmp(sqlstate, "25P04") == 0)
        return sl_fail_hint(err, "Nothing was loaded: a load is one transaction, and this one exceeded the server's "
                                 "transaction_timeout. Raise it for this role.");
    if (strcmp(sqlstate, "55P03") == 0)
        return sl_fail_hint(err,
                            "Nothing was loaded: another session holds a lock that load needs. Run again when it has "
                            "ended, or wait longer with --lock-timeout SECONDS.");
    return sl_fail_hint(err, "Nothing was loaded. The next run will finish the job once this is fixed.");
}

/* Waits for the next result. After Ctrl-C, sends a cancel request and keeps waiting. */
static PGresult *wait_for_result(PGconn *connection) {
    bool cancelled = false;
    while (PQisBusy(connection)) {
        sl_error stop_error;
        if (!cancelled && !sl_check_interrupt(&stop_error)) {
            PGcancel *cancel = PQgetCancel(connection);
            PQcancel(cancel, stop_error.message, sizeof stop_error.message);
            PQfreeCancel(cancel);
            cancelled = true;
        }
        poll(&(struct pollfd){.fd = PQsocket(connection), .events = POLLIN}, 1, POLL_MILLISECONDS);
        if (!PQconsumeInput(connection)) break;
    }
    return PQgetResult(connection);
}

static bool visit_row(const PGresult *result, const sl_row_visitor *visitor, sl_buffer *buffer, sl_error *err) {
    const int count = PQnfields(result);
    sl_text *cells = (sl_text *)(void *)sl_buffer_reserve(buffer, (size_t)count * sizeof *cells);
    for (int i = 0; i < count; i++)
        cells[i] = sl_make_text(PQgetisnull(result, 0, i) ? nullptr : PQgetvalue(result, 0, i),
                                (size_t)PQgetlength(result, 0, i));
    return visitor->visit_row(visitor->context, cells, (size_t)count, err);
}

bool sl_postgres_receive(sl_warehouse *self, const sl_row_visitor *visitor, uint64_t *affected_count, sl_error *err) {
    PGconn *connection = sl_as_postgres(self)->connection;
    sl_buffer buffer = {};
    bool ok = true;
    ExecStatusType status = PGRES_COMMAND_OK;
    for (PGresult *result; status != PGRES_COPY_IN && (result = wait_for_result(connection)); PQclear(result)) {
        status = PQresultStatus(result);
        if (!ok) continue;
        if (status == PGRES_SINGLE_TUPLE && visitor) ok = visit_row(result, visitor, &buffer, err);
        else if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE)
            ok = sl_check_interrupt(err) && sl_postgres_fail(self, result, err);
        else if (affected_count) *affected_count = strtoull(PQcmdTuples(result), nullptr, 10);
    }
    sl_buffer_free(&buffer);
    return ok;
}

bool sl_postgres_execute(sl_warehouse *self, const char *sql, const sl_text *blob, uint64_t *affected_count,
                         sl_error *err) {
    PGconn *connection = sl_as_postgres(self)->connection;
    if (!sl_check_interrupt(err)) return false;
    const int sent =
        blob ? PQsendQueryParams(connection, sql, 1, nullptr, &blob->data, &(int){(int)blob->len}, &(int){1}, 0)
             : PQsendQuery(connection, sql);
    return sent ? sl_postgres_receive(self, nullptr, affected_count, err) : sl_postgres_fail(self, nullptr, err);
}

bool sl_postgres_select(sl_warehouse *self, const char *sql, const sl_row_visitor *visitor, sl_error *err) {
    PGconn *connection = sl_as_postgres(self)->connection;
    const int sent = visitor->is_binary ? PQsendQueryParams(connection, sql, 0, nullptr, nullptr, nullptr, nullptr, 1)
                                        : PQsendQuery(connection, sql);
    if (!sent || !PQsetSingleRowMode(connection)) return sl_postgres_fail(self, nullptr, err);
    return sl_postgres_receive(self, visitor, nullptr, err);
}

/* Selects the output formats of the processed files, and plans suited to few changes in a large table. Keeps the
 * server's time zone, since defaults and triggers depend on it. */
static const char settings[] =
    "SET LOCAL standard_conforming_strings = on; SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;"
    "SET LOCAL extra_float_digits = 3; SET LOCAL check_function_bodies = off; SET LOCAL jit = off;"
    "SET LOCAL random_page_cost = 1.1; SET LOCAL idle_in_transaction_session_timeout = 0;"
    "SELECT set_config(name, least_size, true) FROM (VALUES ('maintenance_work_mem', '256MB'), ('work_mem', '32MB')) "
    "v (name, least_size) WHERE pg_size_bytes(current_setting(name)) < pg_size_bytes(least_size)";

/* With one connection per worker, reference tables and their children can be modified in any order. */
static const char citus_settings[] =
    "SET LOCAL citus.multi_shard_modify_mode = sequential; SET LOCAL citus.propagate_set_commands = local;";

bool sl_postgres_begin(sl_warehouse *self, sl_error *err) {
    sl_postgres *postgres = sl_as_postgres(self);
    sl_result_set result;
    if (!sl_query_format(
            self, &result, err,
            "BEGIN ISOLATION LEVEL READ COMMITTED%s; SELECT extract(epoch FROM "
            "current_setting('lock_timeout')::interval) * 1000, to_regclass('pg_catalog.pg_dist_partition')",
            self->options.read_only ? " READ ONLY" : ""))
        return false;
    postgres->has_citus = result.rows[0][1];
    long long timeout_ms =
        self->options.lock_seconds ? self->options.lock_seconds * 1000LL : strtoll(result.rows[0][0], nullptr, 10);
    if (!timeout_ms) timeout_ms = SL_DEFAULT_LOCK_SECONDS * 1000LL;
    /* Citus forwards to its workers any message that contains a later SET, so the load lock is acquired in a separate
     * message. */
    return sl_execute_format(self, err,
                             "SET LOCAL lock_timeout = %lld; SET LOCAL statement_timeout = 0; SELECT "
                             "pg_advisory_xact_lock(" LOAD_LOCK_ID "); SET LOCAL statement_timeout TO DEFAULT",
                             SL_MIN(timeout_ms * SL_LOAD_LOCK_TIMEOUT_FACTOR, INT32_MAX)) &&
           (!postgres->has_citus || sl_execute(self, citus_settings, err)) &&
           sl_execute_format(self, err, "SET LOCAL lock_timeout = %lld; %s", timeout_ms, settings) &&
           (!self->diagnostic_mode || sl_execute(self, "SET CONSTRAINTS ALL IMMEDIATE", err));
}

bool sl_postgres_commit(sl_warehouse *self, sl_error *err) {
    if (sl_execute(self, "COMMIT", err)) return true;
    if (PQstatus(sl_as_postgres(self)->connection) == CONNECTION_OK) return false;
    sl_error_set(err, SL_BAD_ENVIRONMENT, "the connection to %s was lost during the commit", self->display_name);
    return sl_fail_hint(err,
                        "The warehouse has either all of this load or none of it. Run load again: it finds out which.");
}

void sl_postgres_rollback(sl_warehouse *self) {
    PGconn *connection = sl_as_postgres(self)->connection;
    if (PQtransactionStatus(connection) != PQTRANS_IDLE) PQclear(PQexec(connection, "ROLLBACK"));
}
