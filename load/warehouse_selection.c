#include "load/warehouse_selection.h"

#define WAREHOUSE_FILE SL_DATA_DIRECTORY "/warehouse.db"

sl_warehouse *sl_open_project_warehouse(const sl_run_context *run, sl_load_request request, const sl_load_state *state,
                                        sl_arena *arena, bool *is_postgres, sl_error *err) {
    const char *url = nullptr;
    if (!sl_env_get_value("DATABASE_URL", arena, &url, err)) return nullptr;
    if (!url && state->has_loaded_postgres) {
        sl_error_set(err, SL_BAD_SETUP, "DATABASE_URL is not set, and this project has loaded PostgreSQL before");
        sl_error_set_hint(err, "Set it in .env or the environment. To load " WAREHOUSE_FILE
                               " instead, set it to nothing: DATABASE_URL=");
        return nullptr;
    }
    *is_postgres = url && *url;
    const sl_warehouse_options options = {
        /* PostgreSQL compares definitions through temporary objects. */
        .read_only = request.dry_run && !(*is_postgres && request.migrate),
        .lock_seconds = request.lock_seconds,
        .resources = {.thread_count = run->thread_count, .memory_budget = run->memory_limit, .console = run->console}};
    return *is_postgres ? sl_postgres_open(url, &options, err) : sl_sqlite_open(WAREHOUSE_FILE, &options, err);
}
