/* overlap_inference.c: infers `overlap` for a table with no key whose files transform would hold as ambiguous. */
#include "base/memory.h"
#include "base/parallel.h"
#include "overlap/overlap.h"
#include "project/project.h"
#include "stage/init/name_heuristics.h"
#include "stage/init/sample_reader.h"

typedef struct {
    sl_overlap_finder *finder;
    int32_t *header_indexes; /* in the current file, of the columns that every file has */
    size_t header_count;
} row_hasher;

static bool hash_batch(void *context, const sl_sample_batch *batch, sl_error *err) {
    const row_hasher *hasher = context;
    uint64_t *hashes = sl_arena_alloc(batch->scratch, batch->row_count, sizeof *hashes);
    for (size_t i = 0; i < hasher->header_count; i++) {
        const sl_vector cells = sl_sample_get_column(batch, hasher->header_indexes[i]);
        for (size_t row = 0; row < batch->row_count; row++) {
            const sl_text cell = sl_text_trim(cells.values[row].text);
            hashes[row] = sl_digest_combine((sl_digest){.low = hashes[row]}, cell.data, cell.len).low;
        }
    }
    return sl_overlap_add_rows(hasher->finder, hashes, batch->row_count, err);
}

static bool classify_files(const sl_run_context *run, const sl_inferred_table *table, sl_overlap_result *results,
                           sl_error *err) {
    const sl_overlap_options options = {
        .max_row_count = table->row_count, .budget = run->memory_limit / 2, .directory = SL_DATA_DIRECTORY};
    row_hasher hasher = {.finder = sl_overlap_finder_new(options),
                         .header_indexes = sl_alloc(table->column_count, sizeof(int32_t))};
    sl_start_table_progress(run, table);
    bool ok = true;
    for (uint32_t file_index = 0; ok && file_index < table->file_count; file_index++) {
        const sl_profiled_file *file = &table->files[file_index];
        hasher.header_count = 0;
        for (const sl_inferred_column *column = table->columns; column < table->columns + table->column_count;
             column++) {
            const int32_t header_index = sl_source_find_column(&table->source, file->headers, column->name);
            if (column->file_count == table->file_count && header_index >= 0)
                hasher.header_indexes[hasher.header_count++] = header_index;
        }
        sl_overlap_start_file(hasher.finder, file_index, file->has_unterminated_row);
        ok = sl_check_interrupt(err) &&
             sl_reread_file(run, file, &(sl_batch_visitor){.context = &hasher, .visit_batch = hash_batch}, err);
    }
    ok = ok && sl_overlap_classify_files(hasher.finder, results, err);
    sl_overlap_finder_free(hasher.finder);
    free(hasher.header_indexes);
    return ok;
}

/* Returns a column by which equal rows are the same record, or NULL. Without one, they may be recurring records, such
 * as each month's fees. */
static const sl_inferred_column *find_identifying_column(const sl_inferred_table *table) {
    for (size_t i = 0; i < table->column_count; i++) {
        const sl_inferred_column *column = &table->columns[i];
        const bool is_id = table->key.count && table->key.column_indexes[0] == i && column->hints & SL_HINT_ID;
        if (column->file_count == table->file_count && (is_id || sl_is_date_column(column))) return column;
    }
    return nullptr;
}

bool sl_infer_overlap(sl_inferred_project *project, sl_inferred_table *table, sl_error *err) {
    if (table->file_count < 2 || (table->key.count && !table->key.proposed)) return true;
    sl_arena *arena = &project->arena;
    sl_overlap_result *results = sl_arena_alloc(arena, table->file_count, sizeof *results);
    if (!classify_files(project->run, table, results, err)) return false;
    size_t index = 0;
    while (index < table->file_count && results[index].relation != SL_FILE_AMBIGUOUS) index++;
    if (index == table->file_count) return true;
    const sl_inferred_column *column = find_identifying_column(table);
    const char *conclusion = column ? sl_arena_printf(arena, ", %s included, so they count once", column->name)
                                    : ", and is held until you choose: merge counts them once, append twice";
    table->overlap = (sl_inferred_setting){
        .line = "overlap = merge",
        .proposed = !column,
        .rationale = sl_arena_printf(arena, "%s repeats rows of %s%s.", table->files[index].name,
                                     table->files[results[index].earlier_index].name, conclusion)};
    return true;
}
