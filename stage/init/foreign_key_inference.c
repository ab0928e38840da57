/* foreign_key_inference.c: infers foreign keys. Candidates are selected by name and verified against the values. */
#include "base/memory.h"
#include "stage/init/name_heuristics.h"
#include "stage/init/value_hashes.h"

enum { MAX_CANDIDATES = UINT16_MAX, MAX_VALUE_CANDIDATES = 8 /* per table */ };

typedef struct {
    sl_inferred_table *child, *parent;
    size_t column_index;
    bool by_name;
    uint64_t match_count, missing_count; /* rows */
} candidate;

typedef struct {
    sl_inferred_project *project;
    candidate *items;
    size_t count;
    bool in_parent; /* whether the parent key has the current value */
} search_state;

static sl_inferred_column *get_key_column(const sl_inferred_table *table) {
    return &table->columns[table->key.column_indexes[0]];
}

static bool is_primary_key(const sl_inferred_table *table, const sl_inferred_column *column) {
    return table->key.count == 1 && column == get_key_column(table);
}

static bool names_match(const sl_inferred_table *child, const sl_inferred_column *column,
                        const sl_inferred_table *parent, sl_arena *arena) {
    const char *key = get_key_column(parent)->name;
    if (child == parent) return column->hints & SL_HINT_PARENT && !is_primary_key(child, column);
    const bool named_after_parent = sl_is_named_after(column->name, parent->source.name, arena);
    if (is_primary_key(child, column))
        return named_after_parent && !sl_is_named_after(column->name, child->source.name, arena);
    if (named_after_parent) return true;
    return !sl_is_generic_name(key) &&
           strstr(sl_name_fold(sl_text_from_cstr(column->name), arena), sl_name_fold(sl_text_from_cstr(key), arena));
}

static void find_candidates(search_state *s, sl_inferred_table *child, sl_arena *scratch) {
    size_t value_candidate_count = 0;
    for (size_t i = 0; i < child->column_count; i++) {
        const sl_inferred_column *column = &child->columns[i];
        for (size_t p = 0; p < SL_MIN(s->project->table_count, UINT16_MAX) && s->count < MAX_CANDIDATES; p++) {
            sl_inferred_table *parent = &s->project->tables[p];
            if (parent->key.count != 1 || sl_count_blanks(child, column) == child->row_count) continue;
            const sl_type_id type = get_key_column(parent)->type;
            if (column->type != type && column->type != SL_STRING && !(type == SL_STRING && column->type == SL_BIGINT))
                continue;
            sl_arena_reset(scratch);
            const bool by_name = names_match(child, column, parent, scratch);
            /* Small integers match any id column by chance; codes do not. */
            const bool is_code = child != parent && column->type == type && type != SL_BIGINT && type != SL_DATE &&
                                 column->hints & SL_HINT_ID && !is_primary_key(child, column);
            if (by_name || (is_code && value_candidate_count++ < MAX_VALUE_CANDIDATES))
                *SL_APPEND(s->items, s->count) =
                    (candidate){.child = child, .parent = parent, .column_index = i, .by_name = by_name};
        }
    }
}

/* Hashes the candidate columns of `table`, and its key if a candidate refers to it. */
static bool hash_table_values(const search_state *s, sl_value_hashes *hashes, const sl_inferred_table *table,
                              sl_error *err) {
    sl_hash_probe *probes = nullptr;
    size_t count = 0;
    bool is_parent = false;
    for (size_t i = 0; i < s->count; i++) {
        const candidate *c = &s->items[i];
        const uint16_t group_id = (uint16_t)(c->parent - s->project->tables);
        if (c->child == table)
            *SL_APPEND(probes, count) = (sl_hash_probe){.column_indexes = &c->column_index,
                                                        .column_count = 1,
                                                        .group_id = group_id,
                                                        .probe_id = (uint16_t)(i + 1)};
        if (c->parent == table && !is_parent)
            *SL_APPEND(probes, count) =
                (sl_hash_probe){.column_indexes = table->key.column_indexes, .column_count = 1, .group_id = group_id};
        is_parent |= c->parent == table;
    }
    const bool ok = count == 0 || sl_value_hashes_add_table(hashes, table, probes, count, 0, err);
    free(probes);
    return ok;
}

static void count_match(void *context, const sl_value_hash *hash, const sl_value_hash *previous) {
    search_state *s = context;
    if (!previous) s->in_parent = hash->probe_id == 0;
    if (hash->probe_id == 0) return;
    candidate *c = &s->items[hash->probe_id - 1];
    c->match_count += s->in_parent;
    c->missing_count += !s->in_parent;
}

static bool is_reachable(const search_state *s, const sl_inferred_table *from, const sl_inferred_table *to,
                         bool *visited) {
    if (from == to || visited[from - s->project->tables]) return from == to;
    visited[from - s->project->tables] = true;
    for (size_t i = 0; i < from->foreign_key_count; i++)
        if (is_reachable(s, from->foreign_keys[i].parent, to, visited)) return true;
    return false;
}

static bool creates_cycle(const search_state *s, const candidate *c) {
    bool *visited = sl_alloc(s->project->table_count, sizeof *visited);
    const bool has_cycle = c->child != c->parent && is_reachable(s, c->parent, c->child, visited);
    free(visited);
    return has_cycle;
}

static bool is_likely(const candidate *c) {
    return c->match_count >= (c->by_name ? 1 : 9) * c->missing_count && c->match_count;
}

/* Whether another candidate for the same column ranks above `c`. */
static bool has_better_candidate(const search_state *s, const candidate *c) {
    for (const candidate *other = s->items; other < s->items + s->count; other++) {
        if (other->child != c->child || other->column_index != c->column_index || !is_likely(other)) continue;
        if (other->by_name != c->by_name           ? other->by_name
            : other->match_count != c->match_count ? other->match_count > c->match_count
                                                   : other < c)
            return true;
    }
    return false;
}

static void add_foreign_key(const search_state *s, const candidate *c) {
    sl_arena *arena = &s->project->arena;
    sl_inferred_foreign_key *key = SL_ARENA_APPEND(arena, c->child->foreign_keys, c->child->foreign_key_count);
    *key = (sl_inferred_foreign_key){.column_index = c->column_index, .parent = c->parent};
    key->proposed =
        c->missing_count || (!c->by_name && c->match_count < SL_MIN_SIGNIFICANT_ROWS) || c->parent->key.proposed;
    key->rationale =
        sl_arena_printf(arena, "%s%llu of %llu value%s found in %s.%s", c->by_name ? "the names agree; " : "",
                        (unsigned long long)c->match_count, SL_PLURAL_ARGS(c->match_count + c->missing_count),
                        c->parent->source.name, get_key_column(c->parent)->name);
    if (c->missing_count)
        key->rationale = sl_arena_printf(arena, "%s; %llu row%s would be rejected until the parent comes",
                                         key->rationale, SL_PLURAL_ARGS(c->missing_count));
}

/* Changes both columns of a foreign key to text if their types differ. Returns whether any type changed. */
static bool unify_types(sl_inferred_project *project) {
    bool changed = false;
    for (const sl_inferred_table *table = project->tables; table < project->tables + project->table_count; table++)
        for (size_t i = 0; i < table->foreign_key_count; i++) {
            sl_inferred_column *column = &table->columns[table->foreign_keys[i].column_index],
                               *key = get_key_column(table->foreign_keys[i].parent);
            if (column->type == key->type) continue;
            sl_inferred_column *typed = column->type == SL_STRING ? key : column;
            typed->type = SL_STRING;
            typed->rationale = sl_arena_printf(&project->arena, "%s, but it is linked to text", typed->rationale);
            changed = true;
        }
    return changed;
}

bool sl_infer_foreign_keys(sl_inferred_project *project, sl_error *err) {
    search_state s = {.project = project};
    sl_arena scratch = {};
    for (size_t i = 0; i < project->table_count; i++) find_candidates(&s, &project->tables[i], &scratch);
    sl_value_hashes hashes = sl_value_hashes_init(project->run);
    bool ok = true;
    for (size_t i = 0; ok && i < project->table_count; i++)
        ok = hash_table_values(&s, &hashes, &project->tables[i], err);
    ok = ok && sl_value_hashes_visit(&hashes, count_match, &s, err);
    for (size_t i = 0; ok && i < s.count; i++)
        if (is_likely(&s.items[i]) && !has_better_candidate(&s, &s.items[i]) && !creates_cycle(&s, &s.items[i]))
            add_foreign_key(&s, &s.items[i]);
    while (unify_types(project)) continue;
    sl_value_hashes_free(&hashes);
    sl_arena_free(&scratch);
    free(s.items);
    return ok;
}
