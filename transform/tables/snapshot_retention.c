#include "transform/tables/snapshot_retention.h"

#include "base/memory.h"
#include "base/memory_limit.h"
#include "transform/io/internal_csv.h"
#include "types/vector_ops.h"

enum { BYTES_PER_OLD_ROW = 120 }; /* in the maps and arrays of retention_state */

/* An old row's reference to another old row of its table. */
typedef struct {
    uint32_t parent_id;
    size_t next_number; /* from 1, of the same row's next edge; 0 if there is none */
} reference_edge;

typedef struct {
    sl_transform *transform;
    const sl_table *table;
    sl_table_result *result;
    sl_map ids; /* of the old rows, by the digest of their line */
    bool *referenced;
    size_t referenced_count;
    sl_buffer edges, pending_ids;
    size_t *first_edge_numbers; /* by id, as reference_edge.next_number */
    /* State of the reference that is being followed. */
    sl_column_indexes output_indexes;
    /* By id: how many old rows have that line, and how many of them the current read has dropped. A row with a NULL key
     * can equal a row of the newest snapshot. */
    uint64_t *old_counts, *dropped_counts;
    sl_type *types;
    sl_map by_key;
    bool is_self_reference;
    bool is_composite; /* the child has the parent's columns in one cell, as sl_processed_column.composite_key */
    sl_output *output;
} retention_state;

typedef bool batch_callback(void *context, size_t worker, const sl_splitter *batch, size_t row_count, sl_arena *arena,
                            sl_error *err);

static bool read_file(retention_state *s, const sl_processed_table *file, batch_callback *callback, sl_error *err) {
    if (s->ids.count) memset(s->dropped_counts, 0, s->ids.count * sizeof *s->dropped_counts);
    return sl_read_table_file(file, (sl_csv_consumer){.context = s, .process_batch = callback}, err);
}

static sl_text digest_line(const sl_splitter *batch, size_t row, sl_digest *digest) {
    const sl_text line = sl_splitter_get_record(batch, row);
    *digest = sl_compute_digest(line.data, line.len);
    return sl_make_text((const char *)digest, sizeof *digest);
}

static bool is_dropped(const retention_state *s, const sl_splitter *batch, size_t row) {
    sl_digest digest;
    const sl_record *old_rows = sl_map_find(&s->ids, digest_line(batch, row, &digest));
    if (!old_rows) return false;
    const uint32_t id = sl_map_get_id(old_rows);
    return !s->referenced[id] && s->dropped_counts[id]++ < s->old_counts[id];
}

static sl_text *encode_parent_keys(const retention_state *s, const sl_splitter *batch, size_t row_count,
                                   sl_arena *arena) {
    if (!s->is_composite) return sl_encode_batch_keys(s->output_indexes, s->types, batch, row_count, arena);
    const sl_vector cells = sl_format_composite_keys(s->output_indexes, batch, row_count, arena);
    sl_text *keys = sl_arena_alloc_array(arena, row_count, sizeof *keys);
    sl_encode_rows(SL_ROW_KEY, s->types, &cells, 1, row_count, cells.states, arena, keys);
    return keys;
}

static bool index_rows(void *context, size_t, const sl_splitter *batch, size_t row_count, sl_arena *arena, sl_error *) {
    retention_state *s = context;
    const sl_text *keys = s->types ? encode_parent_keys(s, batch, row_count, arena) : nullptr;
    for (size_t row = 0; row < row_count; row++) {
        sl_digest digest;
        const uint32_t id = sl_map_intern(&s->ids, digest_line(batch, row, &digest));
        if (!keys) s->old_counts[id]++;
        else if (keys[row].len) sl_map_add(&s->by_key, keys[row], sl_make_text((const char *)&id, sizeof id));
    }
    return true;
}

/* Also marks the old rows that it refers to, directly or through others. */
static void mark_referenced(retention_state *s, uint32_t id) {
    sl_buffer_add(&s->pending_ids, &id, sizeof id);
    while (s->pending_ids.len) {
        s->pending_ids.len -= sizeof id;
        memcpy(&id, s->pending_ids.data + s->pending_ids.len, sizeof id);
        if (s->referenced[id]) continue;
        s->referenced[id] = true;
        s->referenced_count++;
        for (size_t number = s->first_edge_numbers[id]; number;) {
            const reference_edge *edge = (const reference_edge *)s->edges.data + number - 1;
            sl_buffer_add(&s->pending_ids, &edge->parent_id, sizeof edge->parent_id);
            number = edge->next_number;
        }
    }
}

static void add_edge(retention_state *s, const sl_splitter *batch, size_t row, uint32_t parent_id) {
    sl_digest digest;
    size_t *first_number =
        &s->first_edge_numbers[sl_map_get_id(sl_map_find(&s->ids, digest_line(batch, row, &digest)))];
    sl_buffer_add(&s->edges, &(reference_edge){parent_id, *first_number}, sizeof(reference_edge));
    *first_number = s->edges.len / sizeof(reference_edge);
}

static bool flag_referenced_rows(void *context, size_t, const sl_splitter *batch, size_t row_count, sl_arena *arena,
                                 sl_error *) {
    retention_state *s = context;
    const sl_record **found = sl_arena_alloc_array(arena, row_count, sizeof *found);
    sl_map_find_all(&s->by_key, sl_encode_batch_keys(s->output_indexes, s->types, batch, row_count, arena), row_count,
                    found);
    for (size_t row = 0; row < row_count; row++) {
        if (!found[row] || s->referenced[sl_map_get_id(found[row])]) continue;
        if (s->is_self_reference && is_dropped(s, batch, row)) add_edge(s, batch, row, sl_map_get_id(found[row]));
        else mark_referenced(s, sl_map_get_id(found[row]));
    }
    return true;
}

static bool copy_rows(void *context, size_t, const sl_splitter *batch, size_t row_count, sl_arena *, sl_error *err) {
    const retention_state *s = context;
    for (size_t row = 0; row < row_count; row++) {
        const sl_text line = sl_splitter_get_record(batch, row);
        if (!is_dropped(s, batch, row) && !sl_output_write(s->output, line.data, line.len, err)) return false;
    }
    return true;
}

/* Both lists hold DDL column indexes. */
static bool follow_reference(retention_state *s, const sl_table *child, sl_column_indexes in_child,
                             sl_column_indexes in_parent, sl_error *err) {
    sl_arena *arena = &s->transform->arena;
    const sl_table_result *child_result = &s->transform->results[child->index];
    const sl_processed_table *old_rows = &s->result->old_rows.file;
    s->is_self_reference = child == s->table;
    const sl_processed_table *children = s->is_self_reference || !child_result->kept.file.path
                                             ? &child_result->with_old_rows.file
                                             : &child_result->kept.file;
    sl_column_indexes child_columns = {};
    if (!sl_find_output_columns(children, in_child, arena, &child_columns) ||
        !sl_find_output_columns(old_rows, in_parent, arena, &s->output_indexes))
        return true;
    s->types = sl_arena_alloc_array(arena, child_columns.count, sizeof *s->types);
    for (size_t i = 0; i < child_columns.count; i++) s->types[i] = old_rows->columns[s->output_indexes.items[i]].type;
    if (s->is_composite) s->types[0] = sl_make_type(SL_STRING);
    sl_map_clear(&s->by_key);
    if (!read_file(s, old_rows, index_rows, err)) return false;
    s->output_indexes = child_columns;
    return read_file(s, children, flag_referenced_rows, err);
}

static bool follow_references(retention_state *s, const sl_table *child, sl_error *err) {
    s->is_composite = false;
    for (size_t i = 0; i < child->foreign_key_count; i++) {
        const sl_foreign_key *key = &child->foreign_keys[i];
        if (key->parent == s->table && !follow_reference(s, child, key->columns, key->parent_columns, err))
            return false;
    }
    const sl_output_schema *schema = &s->transform->schemas[child->index];
    for (const sl_processed_column *column = schema->columns; column && column < schema->columns + schema->column_count;
         column++) {
        if (column->id_table != s->table) continue;
        s->is_composite = column->composite_key.count > 0;
        sl_column_indexes natural = {};
        for (size_t i = 0; i < (s->is_composite ? column->composite_key.count : 1); i++)
            *SL_ARENA_APPEND(&s->transform->arena, natural.items, natural.count) = (size_t)sl_table_find_column(
                s->table, s->is_composite ? column->composite_key.items[i] : column->natural_column);
        size_t child_column = (size_t)column->column_index;
        if (!follow_reference(s, child, (sl_column_indexes){&child_column, 1}, natural, err)) return false;
    }
    return true;
}

static bool find_referenced_rows(retention_state *s, sl_error *err) {
    const sl_project *project = s->transform->project;
    for (size_t t = 0; t < project->table_count; t++)
        if (!follow_references(s, &project->tables[t], err)) return false;
    return true;
}

static bool filter_old_rows(sl_transform *transform, const sl_table *table, sl_table_output *output, const char *path,
                            bool keep_referenced, sl_error *err) {
    sl_table_result *result = &transform->results[table->index];
    const sl_processed_table *all = &result->with_old_rows.file, *old_rows = &result->old_rows.file;
    if (!sl_check_unspillable_size(old_rows->row_count * BYTES_PER_OLD_ROW, "the rows that only older snapshots have",
                                   table->label, err))
        return false;
    retention_state s = {.transform = transform,
                         .table = table,
                         .result = result,
                         .referenced = sl_alloc(old_rows->row_count, sizeof(bool)),
                         .first_edge_numbers = sl_alloc(old_rows->row_count, sizeof(size_t)),
                         .old_counts = sl_alloc(old_rows->row_count, sizeof(uint64_t)),
                         .dropped_counts = sl_alloc(old_rows->row_count, sizeof(uint64_t))};
    output->file = *all;
    bool ok = read_file(&s, old_rows, index_rows, err) &&
              (!keep_referenced || !old_rows->row_count || find_referenced_rows(&s, err)) &&
              sl_table_output_open(output, path, err);
    s.output = output->output;
    ok = ok && read_file(&s, all, copy_rows, err) &&
         sl_table_output_close(output, all->row_count - old_rows->row_count + s.referenced_count, err);
    sl_map_free(&s.ids);
    sl_map_free(&s.by_key);
    sl_buffer_free(&s.edges);
    sl_buffer_free(&s.pending_ids);
    free(s.first_edge_numbers);
    free(s.referenced);
    free(s.old_counts);
    free(s.dropped_counts);
    return ok;
}

bool sl_write_current_rows(sl_transform *transform, const sl_table *table, sl_error *err) {
    return filter_old_rows(transform, table, &transform->results[table->index].current,
                           sl_make_table_cache_path(table, "current", &transform->arena), false, err);
}

bool sl_retain_referenced_rows(sl_transform *transform, sl_error *err) {
    for (size_t i = transform->order.count; i--;) {
        const sl_table *table = transform->order.items[i];
        sl_table_result *result = &transform->results[table->index];
        if (!result->old_rows.output) continue;
        if (!filter_old_rows(transform, table, &result->kept, sl_make_processed_path(table, &transform->arena), true,
                             err))
            return false;
        const uint64_t retained_count = result->kept.file.row_count - result->current.file.row_count;
        result->stats.counts.kept += retained_count;
        result->stats.counts.duplicate -= retained_count;
    }
    return true;
}
