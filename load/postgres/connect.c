/* connect.c: opens a connection from DATABASE_URL. No message includes a part of the URL that could be a password. */
#include "base/memory.h"
#include "load/postgres/postgres.h"

/* libpq ends a password at its first @ or /, and would report the rest as a host or database name. */
static bool password_may_leak(const char *url) {
    const char *scheme_end = strstr(url, "://");
    if (strncmp(url, "postgres", strlen("postgres")) != 0 || !scheme_end) return false;
    const char *rest = scheme_end + strlen("://");
    const size_t user_len = strcspn(rest, "@/");
    if (rest[user_len] == '@') rest += user_len + 1;
    const char *at_sign = strchr(rest, '@'), *query = strchr(rest, '?');
    return at_sign && !(query && query < at_sign && memchr(query, '=', (size_t)(at_sign - query)));
}

static bool check_url(const char *url, sl_error *err) {
    PQconninfoOption *options = password_may_leak(url) ? nullptr : PQconninfoParse(url, nullptr);
    if (options) {
        PQconninfoFree(options);
        return true;
    }
    sl_error_set(err, SL_BAD_SETUP, "DATABASE_URL is not an address of a PostgreSQL database");
    return sl_fail_hint(
        err, "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE. In the password, write @ as %%40, / as %%2F "
             "and %% as %%25. For SQLite, leave it empty.");
}

/* libpq also delivers here an error that arrives between statements. */
static void receive_notice(void *context, const PGresult *notice) {
    sl_postgres *self = context;
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *sqlstate = PQresultErrorField(notice, PG_DIAG_SQLSTATE);
    if (!message) return;
    sl_log_message(self->base.options.resources.console, SL_LOG_DEBUG, "PostgreSQL: %s", message);
    if (!severity || !sqlstate || strcmp(severity, "FATAL") != 0) return;
    self->fatal_message = sl_arena_copy_string(&self->base.arena, message);
    snprintf(self->fatal_sqlstate, sizeof self->fatal_sqlstate, "%s", sqlstate);
}

static PGconn *open_connection(const char *url) {
    /* Parameters before `dbname` are defaults; parameters after it override the URL. */
    const char *const keywords[] = {"connect_timeout", "fallback_application_name", "dbname", "client_encoding",
                                    nullptr};
    const char *const values[] = {getenv("PGCONNECT_TIMEOUT") ? nullptr : "15", "sluice", url, "UTF8", nullptr};
    PGconn *connection = PQconnectdbParams(keywords, values, 1);
    if (!connection) sl_out_of_memory();
    return connection;
}

sl_warehouse *sl_postgres_open(const char *url, const sl_warehouse_options *options, sl_error *err) {
    if (!check_url(url, err)) return nullptr;
    sl_postgres *postgres = sl_alloc(1, sizeof *postgres);
    sl_warehouse *self = &postgres->base;
    *self = (sl_warehouse){.ops = &sl_postgres_ops, .options = *options};
    PGconn *connection = postgres->connection = open_connection(url);
    if (PQstatus(connection) != CONNECTION_OK) {
        sl_error_set(err, SL_BAD_ENVIRONMENT, "cannot connect to PostgreSQL: %s",
                     sl_postgres_flatten_message(PQerrorMessage(connection), &self->arena));
        sl_postgres_close(self);
        return nullptr;
    }
    PQsetNoticeReceiver(connection, receive_notice, postgres);
    self->display_name = sl_format(self, "PostgreSQL database \"%s\" at %s:%s", PQdb(connection), PQhost(connection),
                                   PQport(connection));
    return self;
}

void sl_postgres_close(sl_warehouse *self) {
    PQfinish(sl_as_postgres(self)->connection);
    sl_arena_free(&self->arena);
    free(self);
}
