/* key_inference.c: infers a primary key. Candidates are selected by name, filtered on a sample of rows, and verified on
 * all rows. */
#include "base/memory.h"
#include "stage/init/name_heuristics.h"
#include "stage/init/value_hashes.h"

enum {
    MAX_CANDIDATES = 40,
    MAX_FULL_SCANS = 4,
    SAMPLE_ROWS = 8192,
    MIN_ROWS_PER_VIOLATION = 20, /* a key violated by at most 1 in this many rows is still proposed */
};

typedef enum { KEY_REJECTED, KEY_PROPOSED, KEY_VALID } key_status;

typedef struct {
    sl_inferred_key key;
    uint64_t key_count, duplicate_count, version_count, tie_count; /* each row with a key counts in one */
    bool fully_scanned;
    key_status status;
} candidate;

typedef struct {
    sl_inferred_project *project;
    sl_inferred_table *table;
    candidate items[MAX_CANDIDATES];
    size_t count;
} search_state;

static const sl_inferred_column *get_key_column(const search_state *s, const candidate *c, size_t index) {
    return &s->table->columns[c->key.column_indexes[index]];
}

/* Returns an upper bound on the rows with a blank key column. */
static uint64_t count_key_blanks(const search_state *s, const candidate *c) {
    uint64_t blank_count = 0;
    for (size_t i = 0; i < c->key.count; i++) blank_count += sl_count_blanks(s->table, get_key_column(s, c, i));
    return blank_count;
}

static void add_candidate(search_state *s, sl_inferred_key key) {
    const candidate added = {.key = key};
    if (s->count == MAX_CANDIDATES || count_key_blanks(s, &added) * MIN_ROWS_PER_VIOLATION > s->table->row_count)
        return;
    for (const candidate *c = s->items; c < s->items + s->count; c++) {
        const size_t *existing = c->key.column_indexes, last = key.count - 1;
        if (c->key.count == key.count &&
            ((existing[0] == key.column_indexes[0] && existing[last] == key.column_indexes[last]) ||
             (existing[0] == key.column_indexes[last] && existing[last] == key.column_indexes[0])))
            return;
    }
    s->items[s->count++] = added;
}

static bool can_be_key(const search_state *s, const sl_inferred_column *column) {
    return column != s->table->latest && (column->type == SL_STRING || column->type == SL_BIGINT ||
                                          column->type == SL_UUID || column->type == SL_DATE);
}

static bool is_identifier(const search_state *s, const sl_inferred_column *column) {
    return can_be_key(s, column) && (column->hints & SL_HINT_ID || column->type == SL_UUID);
}

static bool is_named_after(const sl_inferred_column *column, const sl_inferred_table *table) {
    sl_arena scratch = {};
    const bool matches = sl_is_named_after(column->name, table->source.name, &scratch);
    sl_arena_free(&scratch);
    return matches;
}

/* customer_id may be unique in a few orders by chance, but it is not their key. */
static bool names_another_table(const search_state *s, const sl_inferred_column *column) {
    for (size_t i = 0; i < s->project->table_count; i++)
        if (is_named_after(column, &s->project->tables[i])) return !is_named_after(column, s->table);
    return false;
}

static bool is_table_id(const search_state *s, const sl_inferred_column *column) {
    return is_identifier(s, column) && (strcmp(column->name, "id") == 0 || is_named_after(column, s->table) ||
                                        (column == s->table->columns && !names_another_table(s, column)));
}

/* In order of likelihood: the table's id, other ids, the first column, then pairs of columns. */
static void find_candidates(search_state *s) {
    const sl_inferred_column *columns = s->table->columns;
    const size_t count = s->table->column_count;
    const bool significant = s->table->row_count >= SL_MIN_SIGNIFICANT_ROWS;
    const int32_t id_index = sl_name_find(s->table->source.known_names, "id");
    if (id_index >= 0 && is_table_id(s, &columns[id_index]))
        add_candidate(s, (sl_inferred_key){.column_indexes = {(size_t)id_index}, .count = 1});
    for (size_t i = 0; i < count; i++)
        if (is_table_id(s, &columns[i])) add_candidate(s, (sl_inferred_key){.column_indexes = {i}, .count = 1});
    const size_t table_id_count = s->count;
    for (size_t i = 0; i < count && !table_id_count; i++)
        if ((is_identifier(s, &columns[i]) ||
             (i == 0 && significant && can_be_key(s, columns) && columns->type != SL_DATE)) &&
            !names_another_table(s, &columns[i]))
            add_candidate(s, (sl_inferred_key){.column_indexes = {i}, .count = 1});
    for (int relaxed = 0; relaxed <= significant; relaxed++)
        for (size_t i = 0; i < count; i++)
            for (size_t k = 0; k < count && is_identifier(s, &columns[i]); k++) {
                const bool is_part =
                    columns[k].hints & SL_HINT_LINE_ITEM && (k > i || !(columns[i].hints & SL_HINT_LINE_ITEM));
                const bool is_eligible =
                    relaxed ? k > i && is_identifier(s, &columns[k]) : is_part && can_be_key(s, &columns[k]);
                if (k != i && is_eligible) add_candidate(s, (sl_inferred_key){.column_indexes = {i, k}, .count = 2});
            }
}

static void count_hash(void *context, const sl_value_hash *hash, const sl_value_hash *previous) {
    candidate *c = (candidate *)context + hash->group_id;
    if (!previous) c->key_count++;
    else if (previous->row_hash == hash->row_hash) c->duplicate_count++;
    else if (previous->version == hash->version) c->tie_count++;
    else c->version_count++;
}

static bool is_in_another_table(const search_state *s, const sl_inferred_column *column) {
    for (const sl_inferred_table *table = s->project->tables; table < s->project->tables + s->project->table_count;
         table++)
        if (table != s->table && sl_name_find(table->source.known_names, column->name) >= 0) return true;
    return false;
}

/* Whether `c` may be unique only by chance, as a column of personal names is. */
static bool may_be_coincidental(const search_state *s, const candidate *c) {
    const sl_inferred_column *column = get_key_column(s, c, 0);
    if (c->key.count > 1 || is_table_id(s, column)) return false;
    return is_identifier(s, column) ? s->table->row_count < SL_MIN_SIGNIFICANT_ROWS
                                    : sl_is_generic_name(column->name) || !is_in_another_table(s, column);
}

/* Different rows with one key must be distinguished by `latest`, or the files must mostly contain the same rows: ids
 * that restart in each file are not a key. */
static key_status evaluate_candidate(const search_state *s, const candidate *c, uint64_t max_file_rows) {
    const uint64_t violation_count = c->tie_count + count_key_blanks(s, c);
    if (c->key_count * (s->table->latest ? 3 : 2) < max_file_rows ||
        violation_count * MIN_ROWS_PER_VIOLATION > s->table->row_count)
        return KEY_REJECTED;
    if (c->tie_count * MIN_ROWS_PER_VIOLATION > c->key_count) return KEY_REJECTED;
    return violation_count || may_be_coincidental(s, c) || (!s->table->latest && c->version_count > c->duplicate_count)
               ? KEY_PROPOSED
               : KEY_VALID;
}

static bool test_candidates(search_state *s, candidate *items, size_t count, bool full_scan, sl_error *err) {
    sl_hash_probe probes[MAX_CANDIDATES];
    for (size_t i = 0; i < count; i++) {
        items[i] = (candidate){.key = items[i].key, .fully_scanned = full_scan};
        probes[i] = (sl_hash_probe){
            .column_indexes = items[i].key.column_indexes, .column_count = items[i].key.count, .group_id = (uint16_t)i};
    }
    sl_value_hashes hashes = sl_value_hashes_init(s->project->run);
    const bool ok = sl_value_hashes_add_table(&hashes, s->table, probes, count, full_scan ? 0 : SAMPLE_ROWS, err) &&
                    sl_value_hashes_visit(&hashes, count_hash, items, err);
    for (size_t i = 0; i < count; i++) items[i].status = evaluate_candidate(s, &items[i], hashes.max_file_rows);
    sl_value_hashes_free(&hashes);
    return ok;
}

/* Whether `pair` adds a line-item column to `single` and so has fewer conflicting rows. */
static bool refines_key(const search_state *s, const candidate *pair, const candidate *single) {
    return single->key.count == 1 && pair->key.count == 2 &&
           pair->key.column_indexes[0] == single->key.column_indexes[0] &&
           get_key_column(s, pair, 1)->hints & SL_HINT_LINE_ITEM &&
           !is_named_after(get_key_column(s, pair, 1), s->table) && pair->status != KEY_REJECTED &&
           pair->tie_count + pair->version_count < single->tie_count + single->version_count;
}

/* Returns the first candidate with the best status so far; NULL if all are rejected. */
static candidate *find_best_candidate(search_state *s) {
    candidate *best = nullptr;
    for (candidate *c = s->items; c < s->items + s->count; c++) {
        const bool is_comparable = !best || c->key.count == 1 || best->key.count == 2;
        if (best ? (is_comparable && c->status > best->status) || refines_key(s, c, best) : c->status != KEY_REJECTED)
            best = c;
    }
    return best;
}

static const char *format_rationale(const search_state *s, const candidate *c) {
    const uint64_t blank_count =
        s->table->row_count - (c->key_count + c->duplicate_count + c->version_count + c->tie_count);
    sl_buffer text = {};
    sl_buffer_printf(&text, "%llu different value%s in %llu row%s", SL_PLURAL_ARGS(c->key_count),
                     SL_PLURAL_ARGS(s->table->row_count));
    if (c->duplicate_count) sl_buffer_printf(&text, "; %llu exact repeat%s", SL_PLURAL_ARGS(c->duplicate_count));
    if (c->version_count)
        sl_buffer_printf(&text, "; %llu other version%s, told apart by %s", SL_PLURAL_ARGS(c->version_count),
                         s->table->latest ? s->table->latest->name : "their files alone");
    if (c->tie_count)
        sl_buffer_printf(&text, "; %llu row%s would give way to a different one", SL_PLURAL_ARGS(c->tie_count));
    if (blank_count)
        sl_buffer_printf(&text, "; %llu row%s would be rejected for lacking it", SL_PLURAL_ARGS(blank_count));
    if (may_be_coincidental(s, c)) sl_buffer_add_string(&text, ", which may be chance");
    return sl_arena_take_buffer(&s->project->arena, &text);
}

bool sl_infer_primary_key(sl_inferred_project *project, sl_inferred_table *table, sl_error *err) {
    search_state s = {.project = project, .table = table};
    if (table->row_count) find_candidates(&s);
    if (s.count && !test_candidates(&s, s.items, s.count, table->row_count <= SAMPLE_ROWS, err)) return false;
    candidate *best = find_best_candidate(&s);
    for (size_t scan_count = 0; best && !best->fully_scanned; best = find_best_candidate(&s)) {
        if (scan_count++ >= MAX_FULL_SCANS) best->status = KEY_REJECTED;
        else if (!test_candidates(&s, best, 1, true, err)) return false;
    }
    if (!best) return true;
    table->key = best->key;
    table->key.proposed = best->status == KEY_PROPOSED;
    table->key.rationale = format_rationale(&s, best);
    return true;
}
