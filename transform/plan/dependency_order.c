#include "transform/plan/dependency_order.h"

typedef enum { UNVISITED, VISITING, VISITED } visit_state;

typedef struct {
    sl_plan *const *plans;
    sl_arena *arena;
    bool only_with_input; /* a table without input then has no dependencies */
    visit_state *states;
    sl_tables order;
    sl_names path;
} traversal;

static void add_table(sl_tables *tables, const sl_plan *plan, const sl_table *table, sl_arena *arena) {
    for (size_t i = 0; i < tables->count; i++)
        if (tables->items[i] == table) return;
    if (table && table != plan->table) *SL_ARENA_APPEND(arena, tables->items, tables->count) = table;
}

sl_tables sl_get_dependencies(const sl_plan *plan, sl_arena *arena) {
    sl_tables tables = {};
    for (size_t i = 0; i < plan->table->rules.from.count; i++)
        add_table(&tables, plan, plan->table->rules.from.items[i], arena);
    for (size_t i = 0; i < plan->probe_count; i++) add_table(&tables, plan, plan->probes[i].table, arena);
    for (size_t i = 0; i < plan->table->foreign_key_count; i++)
        add_table(&tables, plan, plan->table->foreign_keys[i].parent, arena);
    return tables;
}

static bool report_cycle(const traversal *w, const sl_table *table, sl_error *err) {
    sl_names cycle = w->path;
    for (; cycle.items[0] != table->label; cycle.count--) cycle.items++;
    return sl_fail(err, SL_BAD_SETUP, "tables depend on each other in a cycle: %s -> %s",
                   sl_names_join(cycle, " -> ", w->arena), table->label) ||
           sl_fail_hint(err, "Drop one of these foreign keys or lookups, or move it into a table of its own.") ||
           sl_fail_at(err, "ddl.sql", table->line);
}

static bool visit_table(traversal *w, const sl_table *table, sl_error *err) {
    if (w->states[table->index] == VISITED) return true;
    if (w->states[table->index] == VISITING) return report_cycle(w, table, err);
    const sl_plan *plan = w->plans[table->index];
    const sl_tables parents =
        w->only_with_input && !plan->schema->has_input ? (sl_tables){} : sl_get_dependencies(plan, w->arena);
    w->states[table->index] = VISITING;
    w->path.items[w->path.count++] = table->label;
    for (size_t i = 0; i < parents.count; i++)
        if (!visit_table(w, parents.items[i], err)) return false;
    w->path.count--;
    w->states[table->index] = VISITED;
    *SL_ARENA_APPEND(w->arena, w->order.items, w->order.count) = table;
    return true;
}

static bool visit_tables(traversal w, size_t count, sl_tables *out, sl_error *err) {
    w.states = sl_arena_alloc(w.arena, count, sizeof *w.states);
    w.path.items = sl_arena_alloc(w.arena, count, sizeof(const char *));
    for (size_t i = 0; i < count; i++)
        if (!visit_table(&w, w.plans[i]->table, err)) return false;
    *out = w.order;
    return true;
}

bool sl_order_tables(sl_plan *const *plans, size_t count, sl_arena *arena, sl_tables *out, sl_error *err) {
    sl_error cycle = {};
    return visit_tables((traversal){.plans = plans, .arena = arena}, count, out, &cycle) ||
           visit_tables((traversal){.plans = plans, .arena = arena, .only_with_input = true}, count, out, err);
}
