#include "transform/findings/finding_store.h"

#include <stdatomic.h>

#include "base/csv_quote.h"
#include "base/memory.h"
#include "project/project.h"
#include "sort/sorter.h"
#include "transform/findings/repeated_findings.h"
#include "transform/io/internal_csv.h"
#include "types/vector_ops.h"

enum { NUMBER_COLUMN_COUNT = 5, MAX_NUMBER_SIZE = 21 };

typedef struct {
    alignas(SL_CACHE_LINE) sl_buffer text;
} worker_state;

struct sl_findings {
    sl_sorter *sorter, *copies;
    worker_state *workers;
    size_t thread_count, budget;
    atomic_bool has_findings, has_copies;
};

sl_findings *sl_findings_new(size_t thread_count, size_t budget) {
    sl_findings *findings = sl_alloc(1, sizeof *findings);

    findings->workers = sl_alloc_workers(thread_count, sizeof(worker_state));
    findings->thread_count = thread_count;
    findings->budget = budget;
    sl_findings_clear(findings);
    return findings;
}

void sl_findings_clear(sl_findings *findings) {
    sl_sorter_free(findings->sorter);
    findings->sorter = sl_sorter_new(findings->thread_count, findings->budget, SL_CACHE_DIRECTORY);
    sl_sorter_free(findings->copies);
    findings->copies = sl_sorter_new(findings->thread_count, findings->budget, SL_CACHE_DIRECTORY);
    findings->has_findings = findings->has_copies = false;
}

sl_sorter *sl_findings_get_copies(const sl_findings *findings) {
    return findings->has_copies ? findings->copies : nullptr;
}

bool sl_findings_add(sl_findings *findings, size_t worker, const sl_stored_finding *finding, sl_error *err) {
    if (finding->has_identity) {
        if (!findings->has_copies) findings->has_copies = true;
        return sl_add_finding_copy(findings->copies, worker, finding, err);
    }
    const uint64_t numbers[NUMBER_COLUMN_COUNT] = {finding->input_index, finding->line, finding->cause_id,
                                                   finding->state, finding->input_age};
    const sl_text texts[] = {finding->value, finding->key, finding->detail};
    sl_buffer *text = &findings->workers[worker].text;
    text->len = 0;
    for (size_t i = 0; i < NUMBER_COLUMN_COUNT; i++) {
        sl_buffer_set_end(text, sl_format_unsigned(sl_buffer_reserve(text, MAX_NUMBER_SIZE), numbers[i]));
        sl_buffer_add_byte(text, ',');
    }
    for (size_t i = 0; i < SL_COUNT(texts); i++) {
        sl_csv_add_cell(text, texts[i]);
        sl_buffer_add_byte(text, i + 1 < SL_COUNT(texts) ? ',' : '\n');
    }
    const uint64_t sort_key[] = {htobe64((uint64_t)finding->input_index << 32 | finding->line),
                                 htobe64(finding->sequence), htobe64(finding->rank)};
    char *payload =
        sl_sorter_add(findings->sorter, worker, sl_make_text((const char *)sort_key, sizeof sort_key), text->len, err);
    if (payload) memcpy(payload, text->data, text->len);
    if (!findings->has_findings) findings->has_findings = true;
    return payload != nullptr;
}

bool sl_findings_write(sl_findings *findings, const char *path, sl_table_output *table, sl_error *err) {
    static sl_processed_column columns[SL_FINDING_COLUMN_COUNT] = {
        {.name = "input"}, {.name = "line"},  {.name = "cause"}, {.name = "state"},
        {.name = "age"},   {.name = "value"}, {.name = "key"},   {.name = "detail"}};
    if (!findings->has_findings) return true;
    table->file = (sl_processed_table){.columns = columns, .column_count = SL_COUNT(columns)};
    return sl_table_output_open(table, path, err) &&
           sl_write_payloads(findings->sorter, findings->thread_count, table->output, err) &&
           sl_table_output_close(table, 0, err);
}

void sl_findings_free(sl_findings *findings) {
    if (!findings) return;
    for (size_t i = 0; i < findings->thread_count; i++) sl_buffer_free(&findings->workers[i].text);
    free(findings->workers);
    sl_sorter_free(findings->sorter);
    sl_sorter_free(findings->copies);
    free(findings);
}

sl_stored_finding *sl_findings_read(const sl_splitter *batch, size_t row_count, sl_arena *arena) {
    sl_value *cells[SL_FINDING_COLUMN_COUNT];
    for (size_t column = 0; column < SL_FINDING_COLUMN_COUNT; column++) {
        const sl_vector vector = sl_vector_new(arena, row_count);
        sl_splitter_get_column(batch, column, 0, arena, vector);
        cells[column] = vector.values;
    }
    sl_stored_finding *findings = sl_arena_alloc_array(arena, row_count, sizeof *findings);
    for (size_t row = 0; row < row_count; row++)
        findings[row] =
            (sl_stored_finding){.input_index = (uint32_t)sl_digits_to_integer(cells[0][row].text),
                                .line = (uint32_t)sl_digits_to_integer(cells[1][row].text),
                                .cause_id = (uint32_t)sl_digits_to_integer(cells[2][row].text),
                                .state = (sl_finding_state)(uint32_t)sl_digits_to_integer(cells[3][row].text),
                                .input_age = (uint32_t)sl_digits_to_integer(cells[4][row].text),
                                .value = cells[5][row].text,
                                .key = cells[6][row].text,
                                .detail = cells[7][row].text};
    return findings;
}
