#include "transform/dedup/file_overlap.h"

#include <limits.h>

#include "base/memory.h"
#include "transform/dedup/key_group_iterator.h"
#include "transform/io/internal_csv.h"
#include "transform/scan/finding_identity.h"
#include "transform/scan/row_digest.h"

typedef struct {
    alignas(SL_CACHE_LINE) size_t file_index; /* of its chunk */
    sl_buffer hashes;
} worker_state;

typedef struct {
    sl_input_list files;
    const sl_buffer *line_masks;
    sl_overlap_finder *finder;
    worker_state *workers;
    size_t opened_count, started_count; /* files given to the reader, and to the finder */
} hash_reader;

static bool has_line(const sl_buffer *mask, uint64_t line) {
    return line / CHAR_BIT < mask->len && (uint8_t)mask->data[line / CHAR_BIT] >> line % CHAR_BIT & 1;
}

static void add_line(sl_buffer *mask, uint32_t line) {
    const size_t size = line / CHAR_BIT + 1;
    if (size > mask->len) {
        memset(sl_buffer_reserve(mask, size - mask->len), 0, size - mask->len);
        mask->len = size;
    }
    ((uint8_t *)mask->data)[size - 1] |= (uint8_t)(1U << line % CHAR_BIT);
}

static bool get_next_file(void *context, sl_csv_file *file, sl_error *) {
    hash_reader *r = context;
    while (!file->path && r->opened_count < r->files.count) {
        const sl_input *input = r->files.items[r->opened_count++];
        if (!r->line_masks || r->line_masks[input->index].len)
            *file = sl_describe_staged_file(&input->data, input->headers.count + 1);
    }
    return true;
}

static void start_chunk(void *context, size_t worker, const sl_buffer *, sl_splitter *) {
    const hash_reader *r = context;
    r->workers[worker].file_index = r->opened_count - 1;
}

/* Adds a hash for each unpivoted cell of `row` that is not blank. `columns` goes by unpivoted header. */
static void hash_unpivoted_cells(const sl_input_scan *scan, const sl_vector *columns, size_t row, sl_digest line_digest,
                                 sl_arena *arena, sl_buffer *hashes) {
    for (size_t i = 0; i < scan->unpivoted_count; i++) {
        if (columns[i].states[row] != SL_PRESENT || !sl_text_trim(columns[i].values[row].text).len) continue;
        const sl_digest digest = sl_digest_unpivoted_cell(scan, line_digest, i, columns[i].values[row].text, arena);
        sl_buffer_add(hashes, &digest.low, sizeof digest.low);
    }
}

/* A last row that is visibly truncated is left out, so that the complete download extends its file. */
static bool hash_rows(void *context, size_t worker, const sl_splitter *batch, size_t row_count, sl_arena *arena,
                      sl_error *) {
    const hash_reader *r = context;
    worker_state *w = &r->workers[worker];
    const sl_input *input = r->files.items[w->file_index];
    const sl_digest *digests = sl_digest_rows(input, batch, row_count, arena);
    sl_vector *unpivoted = sl_arena_alloc(arena, input->scan->unpivoted_count, sizeof *unpivoted);
    for (size_t i = 0; i < input->scan->unpivoted_count; i++) {
        unpivoted[i] = sl_vector_new(arena, row_count);
        sl_splitter_get_column(batch, input->scan->unpivoted_headers[i].index + 1, 0, arena, unpivoted[i]);
    }
    const uint64_t truncated_line = input->entry->is_last_cell_short ? input->entry->unterminated_line : 0;
    for (size_t row = 0; row < row_count; row++) {
        if (r->line_masks || truncated_line) {
            const char *cursor = sl_splitter_get_record(batch, row).data;
            const uint64_t line = sl_digits_to_integer(sl_csv_consume_cell(&cursor));
            if (line == truncated_line || (r->line_masks && !has_line(&r->line_masks[input->index], line))) continue;
        }
        if (input->scan->unpivoted_count)
            hash_unpivoted_cells(input->scan, unpivoted, row, digests[row], arena, &w->hashes);
        else sl_buffer_add(&w->hashes, &digests[row].low, sizeof digests[row].low);
    }
    return true;
}

static void start_files(hash_reader *r, size_t file_count) {
    while (r->started_count < file_count) {
        const sl_input *input = r->files.items[r->started_count++];
        sl_overlap_start_file(r->finder, input->scan->first_version,
                              input->entry->unterminated_line && !input->entry->is_last_cell_short);
    }
}

static bool flush_hashes(void *context, size_t worker, sl_error *err) {
    hash_reader *r = context;
    worker_state *w = &r->workers[worker];
    const size_t count = w->hashes.len / sizeof(uint64_t);
    w->hashes.len = 0;
    start_files(r, w->file_index + 1);
    return !count || sl_overlap_add_rows(r->finder, (const uint64_t *)w->hashes.data, count, err);
}

/* Returns a clause for messages if equal rows of two files may give different values, else NULL. */
static const char *describe_file_dependency(const sl_scanner *scanner) {
    const sl_plan *plan = scanner->all_plans[scanner->plan->table->index];
    return plan->uses_source_file    ? " and it uses source_file()"
           : plan->uses_source_title ? " and it uses source_title()"
                                     : nullptr;
}

static bool compare_files(const sl_scanner *scanner, hash_reader r, sl_overlap_result *results, sl_error *err) {
    const size_t thread_count = scanner->run->thread_count;
    /* After the scan, the sorted versions still have their share of the memory. */
    sl_overlap_options options = {.budget = scanner->run->memory_limit / SL_SECOND_SORT_MEMORY_DIVISOR,
                                  .directory = SL_CACHE_DIRECTORY,
                                  .duplicates_are_ambiguous = describe_file_dependency(scanner) != nullptr};
    for (size_t i = 0; i < r.files.count; i++) options.max_row_count += sl_count_input_rows(r.files.items[i]);
    r.finder = sl_overlap_finder_new(options);
    r.workers = sl_alloc_workers(thread_count, sizeof *r.workers);
    bool ok = sl_csv_read_files(&(sl_csv_consumer){.context = &r,
                                                   .thread_count = thread_count,
                                                   .get_next_file = get_next_file,
                                                   .start_chunk = start_chunk,
                                                   .process_batch = hash_rows,
                                                   .flush_chunk = flush_hashes},
                                err);
    start_files(&r, r.files.count);
    ok = ok && sl_overlap_classify_files(r.finder, results, err);
    for (size_t i = 0; i < thread_count; i++) sl_buffer_free(&r.workers[i].hashes);
    free(r.workers);
    sl_overlap_finder_free(r.finder);
    return ok;
}

bool sl_classify_files(sl_scanner *scanner, sl_input_list files, const sl_buffer *line_masks, sl_error *err) {
    sl_input_list compared = {};
    for (size_t i = 0; i < files.count; i++) {
        const sl_input *input = files.items[i];
        input->scan->is_classified = input->scan->state != SL_INPUT_HELD || sl_is_held_for_overlap(input);
        if (input->scan->is_classified) *SL_ARENA_APPEND(&scanner->arena, compared.items, compared.count) = input;
    }
    sl_overlap_result *results = sl_arena_alloc(&scanner->arena, compared.count, sizeof *results);
    if (!compare_files(scanner, (hash_reader){.files = compared, .line_masks = line_masks}, results, err)) return false;
    for (size_t i = 0; i < compared.count; i++) {
        sl_input_scan *scan = compared.items[i]->scan;
        scan->relation = results[i].relation;
        scan->related_input = compared.items[results[i].earlier_index]->index;
        scan->merge_set = compared.items[scanner->plan->table->rules.distinct ? 0 : results[i].root_index]->index;
    }
    return true;
}

typedef struct {
    sl_deduplicator *dedup;
    sl_buffer *line_masks;
} mask_builder;

static void add_keyless_lines(void *context, size_t, const sl_record **records, size_t count) {
    const mask_builder *builder = context;
    pthread_mutex_lock(&builder->dedup->lock);
    for (size_t i = 0; i < count; i++) {
        const sl_version_header header = *sl_decode_version(records[i]).header;
        if (header.status == SL_ROW_VALID) add_line(&builder->line_masks[header.input_index], header.line);
    }
    pthread_mutex_unlock(&builder->dedup->lock);
}

bool sl_reclassify_files(sl_deduplicator *dedup, sl_input_list files, sl_error *err) {
    if (!dedup->plan->key.count) return sl_classify_files(dedup->scanner, files, nullptr, err);
    mask_builder builder = {dedup, sl_alloc(dedup->input_count, sizeof(sl_buffer))};
    const bool ok =
        sl_visit_key_groups(dedup, &(sl_key_group_visitor){.context = &builder, .visit_duplicates = add_keyless_lines},
                            err) &&
        sl_classify_files(dedup->scanner, files, builder.line_masks, err);
    for (size_t i = 0; i < dedup->input_count; i++) sl_buffer_free(&builder.line_masks[i]);
    free(builder.line_masks);
    return ok;
}

static const char *describe_missing_key(sl_scanner *scanner) {
    const sl_plan *plan = scanner->plan;
    return sl_arena_printf(&scanner->arena, plan->key.count ? "they have NULL in the key of %s" : "%s has no key",
                           plan->table->label);
}

void sl_hold_ambiguous_files(sl_scanner *scanner, sl_input_list files) {
    for (size_t i = 0; !scanner->plan->table->rules.distinct && i < files.count; i++) {
        const sl_input *input = files.items[i];
        if (input->scan->state != SL_INPUT_SCANNED || input->scan->relation != SL_FILE_AMBIGUOUS) continue;
        const sl_cause cause = {
            .rule = "ambiguous",
            .message = sl_arena_printf(&scanner->arena,
                                       "it repeats rows of %s, and nothing tells whether they count again, since %s%s",
                                       scanner->inputs[input->scan->related_input].file, describe_missing_key(scanner),
                                       describe_file_dependency(scanner) ? describe_file_dependency(scanner) : ""),
            .fix = sl_arena_printf(&scanner->arena,
                                   "Under [source] in %s, add \"overlap = merge\" if a row that two files share is one "
                                   "row, or \"overlap = append\" if each file's rows are all new.",
                                   input->source->file)};
        sl_hold_input(scanner, input, cause, (sl_example){});
        input->scan->overlap_hold = input->scan->hold;
    }
}

bool sl_warn_of_duplicate_file(sl_scanner *scanner, const sl_input *input, sl_error *err) {
    const sl_cause cause = {
        .action = SL_WARNED,
        .rule = "duplicate_file",
        .message = sl_arena_printf(
            &scanner->arena, "it repeats the rows of an earlier file, and since %s, only its other rows are added",
            describe_missing_key(scanner)),
        .fix =
            sl_arena_printf(&scanner->arena,
                            "Under [source] in %s, add \"overlap = merge\" if that is right, or \"overlap = append\" "
                            "if each file's rows are all new.",
                            input->source->file)};
    const char *detail =
        sl_arena_printf(&scanner->arena, "that is %s", scanner->inputs[input->scan->related_input].file);
    const sl_stored_finding finding = {.input_index = input->index,
                                       .rank = (uint32_t)scanner->plan->input_column_count,
                                       .cause_id = sl_causes_add(scanner->causes, cause),
                                       .value = SL_TEXT(""),
                                       .key = SL_TEXT(""),
                                       .detail = sl_text_from_cstr(detail)};
    return sl_report_file_finding(scanner, finding, err);
}
