/* postgres.h: internal interface of the PostgreSQL backend. The functions implement sl_warehouse_ops.
 * No session state outlives the transaction, so a pooler can reuse the connection afterwards. */
#pragma once
#include <libpq-fe.h>

#include "load/warehouse/warehouse.h"

typedef struct {
    sl_warehouse base;
    PGconn *connection;
    char sqlstate[6];          /* of the last failure */
    char fatal_sqlstate[6];    /* of the error that ended the session while no result was awaited */
    const char *fatal_message; /* of that error; or NULL */
    bool has_citus;
} sl_postgres;

static inline sl_postgres *sl_as_postgres(sl_warehouse *self) { return (sl_postgres *)self; }

extern const sl_warehouse_ops sl_postgres_ops;

/* connect.c */
void sl_postgres_close(sl_warehouse *self);

/* session.c */
[[nodiscard]] bool sl_postgres_begin(sl_warehouse *self, sl_error *err);
[[nodiscard]] bool sl_postgres_commit(sl_warehouse *self, sl_error *err);
void sl_postgres_rollback(sl_warehouse *self);
[[nodiscard]] bool sl_postgres_execute(sl_warehouse *self, const char *sql, const sl_text *blob,
                                       uint64_t *affected_count, sl_error *err);
[[nodiscard]] bool sl_postgres_select(sl_warehouse *self, const char *sql, const sl_row_visitor *visitor,
                                      sl_error *err);
/* Reads the pending results until the last one or the start of a COPY. `visitor` may be NULL. */
[[nodiscard]] bool sl_postgres_receive(sl_warehouse *self, const sl_row_visitor *visitor, uint64_t *affected_count,
                                       sl_error *err);
/* Sets *err from `result`, or from the connection if `result` is NULL. Always returns false. */
bool sl_postgres_fail(sl_warehouse *self, const PGresult *result, sl_error *err);
/* Returns libpq's `message` without line breaks and indentation. */
const char *sl_postgres_flatten_message(const char *message, sl_arena *arena);

/* copy.c */
[[nodiscard]] bool sl_postgres_copy_open(sl_warehouse *self, sl_bulk_copy *copy, sl_error *err);
bool sl_postgres_copy_encode(const sl_bulk_copy *copy, sl_chunk_state *chunk);
[[nodiscard]] bool sl_postgres_copy_send(sl_warehouse *self, sl_bulk_copy *copy, sl_chunk_state *chunk, sl_error *err);
[[nodiscard]] bool sl_postgres_copy_close(sl_warehouse *self, sl_bulk_copy *copy, bool complete, sl_error *err);

/* introspect.c */
[[nodiscard]] bool sl_postgres_describe_table(sl_warehouse *self, sl_load_target *target, sl_error *err);
[[nodiscard]] bool sl_postgres_get_change_token(sl_warehouse *self, sl_load_target *target, sl_error *err);
[[nodiscard]] bool sl_postgres_find_internal_table(sl_warehouse *self, const char *name, const sl_targets *targets,
                                                   const char **prefix, bool *exists, sl_error *err);

/* probe.c */
[[nodiscard]] bool sl_postgres_compare_definitions(sl_warehouse *self, const sl_targets *targets,
                                                   sl_migration *migration, sl_error *err);
[[nodiscard]] bool sl_postgres_execute_migration_sql(sl_warehouse *self, const char *sql, bool after_rows,
                                                     sl_error *err);

/* refresh.c: refreshes the materialized views that are unpopulated or read a modified table. */
[[nodiscard]] bool sl_postgres_refresh_views(sl_warehouse *self, const sl_targets *targets, sl_error *err);

/* create.c */
[[nodiscard]] bool sl_postgres_create_tables(sl_warehouse *self, const sl_targets *targets, sl_error *err);
[[nodiscard]] bool sl_postgres_finish_tables(sl_warehouse *self, const sl_targets *targets, sl_error *err);
/* Executes a statement from `line` of ddl.sql, and reports that line if the statement is invalid. */
[[nodiscard]] bool sl_postgres_execute_ddl(sl_warehouse *self, const char *sql, int64_t line, sl_error *err);

/* defer_constraints.c: drops the constraints of empty tables before a large load, and queues statements to recreate
 * them. */
[[nodiscard]] bool sl_postgres_drop_constraints(sl_warehouse *self, const sl_targets *targets, sl_error *err);

/* citus.c: each function is a no-op on a server without Citus. */
[[nodiscard]] bool sl_citus_describe_table(sl_warehouse *self, sl_load_target *target, sl_error *err);
[[nodiscard]] bool sl_citus_validate_targets(sl_warehouse *self, const sl_targets *targets, sl_error *err);
[[nodiscard]] bool sl_citus_distribute_tables(sl_warehouse *self, const sl_targets *targets, sl_error *err);
