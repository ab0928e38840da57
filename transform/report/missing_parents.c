#include "transform/report/missing_parents.h"

#include "base/memory.h"
#include "project/project.h"
#include "sort/sorter.h"
#include "transform/report/finding_groups.h"
#include "transform/report/findings_csv.h"

enum { MAX_SHOWN = 500, EXCERPT_BYTES = 300 };

typedef struct {
    const char *label;
    uint64_t value_count, row_count, absent_value_count, absent_row_count, line_count;
    json_t *top;
} parent_table;

/* A foreign key. */
typedef struct {
    const char *table, *column;
    uint32_t parent_index;
    uint64_t row_count; /* for the value that is being counted */
} reference;

/* The payload of both sorters, which the finding's detail follows. */
typedef struct {
    uint64_t reference_index, row_count;
    const char *parent_file;
    int64_t parent_line;
} orphan_header;

/* A key ends with the parent's index, the value's length and the value, so that no key is a prefix of another. */
enum { VALUE_OFFSET = 2 * sizeof(uint32_t), RANK_SIZE = 2 * sizeof(uint64_t) };

struct sl_missing_parents {
    sl_sorter *by_value, *by_row_count;
    parent_table *tables;
    reference *references;
    size_t table_count, reference_count;
    const sl_cause *last_cause;
    size_t last_reference_index;
    sl_buffer key;
    sl_output *output;
    sl_error error;
};

sl_missing_parents *sl_missing_parents_new(size_t budget) {
    sl_missing_parents *parents = sl_alloc(1, sizeof *parents);
    parents->by_value = sl_sorter_new(1, budget / 2, SL_CACHE_DIRECTORY);
    parents->by_row_count = sl_sorter_new(1, budget / 2, SL_CACHE_DIRECTORY);
    return parents;
}

static uint32_t intern_parent_table(sl_missing_parents *parents, const char *label) {
    for (uint32_t i = 0; i < parents->table_count; i++)
        if (strcmp(parents->tables[i].label, label) == 0) return i;
    *SL_APPEND(parents->tables, parents->table_count) = (parent_table){.label = label, .top = json_array()};
    return (uint32_t)parents->table_count - 1;
}

static size_t intern_reference(sl_missing_parents *parents, const sl_cause *cause) {
    const uint32_t parent_index = intern_parent_table(parents, cause->parent);
    for (size_t i = 0; i < parents->reference_count; i++) {
        const reference *known = &parents->references[i];
        if (known->parent_index == parent_index && strcmp(known->table, cause->table) == 0 &&
            strcmp(known->column, cause->column) == 0)
            return i;
    }
    *SL_APPEND(parents->references, parents->reference_count) =
        (reference){.table = cause->table, .column = cause->column, .parent_index = parent_index};
    return parents->reference_count - 1;
}

static bool add_record(sl_sorter *sorter, const sl_buffer *key, orphan_header header, sl_text detail, sl_error *err) {
    char *payload = sl_sorter_add(sorter, 0, sl_buffer_to_text(key), sizeof header + detail.len, err);
    if (payload) sl_put_bytes(mempcpy(payload, &header, sizeof header), detail.data, detail.len);
    return payload != nullptr;
}

static orphan_header read_header(const sl_record *record) {
    orphan_header header;
    memcpy(&header, sl_record_get_payload(record).data, sizeof header);
    return header;
}

static sl_text skip_bytes(sl_text text, size_t count) { return sl_make_text(text.data + count, text.len - count); }

static sl_text read_detail(const sl_record *record) {
    return skip_bytes(sl_record_get_payload(record), sizeof(orphan_header));
}

void sl_missing_parents_add(sl_missing_parents *parents, const sl_finding *finding) {
    const sl_cause *cause = finding->cause;
    if (!cause->parent[0] || cause->action != SL_REJECTED || !sl_is_unresolved(finding) || parents->error.status)
        return;
    if (cause != parents->last_cause) parents->last_reference_index = intern_reference(parents, cause);
    parents->last_cause = cause;
    const uint32_t prefix[] = {htobe32(parents->references[parents->last_reference_index].parent_index),
                               htobe32(finding->value.len)};
    parents->key.len = 0;
    sl_buffer_add(&parents->key, prefix, sizeof prefix);
    sl_buffer_add_text(&parents->key, finding->value);
    const orphan_header header = {parents->last_reference_index, 1, finding->parent_file, finding->parent_line};
    add_record(parents->by_value, &parents->key, header, finding->detail, &parents->error);
}

/* `records` are the orphans of one value of one parent table. Adds one record for each foreign key among them. */
static bool count_value(sl_missing_parents *parents, const sl_record **records, size_t count, sl_error *err) {
    bool is_absent = true;
    for (size_t i = 0; i < count; i++) {
        const orphan_header header = read_header(records[i]);
        parents->references[header.reference_index].row_count++;
        is_absent &= !header.parent_file;
    }
    parent_table *table = &parents->tables[parents->references[read_header(*records).reference_index].parent_index];
    table->value_count++;
    table->row_count += count;
    table->absent_value_count += is_absent;
    table->absent_row_count += is_absent ? count : 0;
    for (size_t i = 0; i < count; i++) {
        orphan_header header = read_header(records[i]);
        reference *source = &parents->references[header.reference_index];
        if (!source->row_count) continue;
        header.row_count = source->row_count;
        source->row_count = 0;
        const uint64_t rank[] = {htobe64(~header.row_count), htobe64(header.reference_index)};
        parents->key.len = 0;
        sl_buffer_add(&parents->key, rank, sizeof rank);
        sl_buffer_add_text(&parents->key, sl_record_get_key(records[i]));
        if (!add_record(parents->by_row_count, &parents->key, header, read_detail(records[i]), err)) return false;
    }
    return true;
}

static bool count_slice(void *context, size_t, const sl_record **records, size_t count, sl_error *err) {
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && sl_text_equal(sl_record_get_key(records[start]), sl_record_get_key(records[end]))) end++;
        if (!count_value(context, records + start, end - start, err)) return false;
    }
    return true;
}

static bool write_slice(void *context, size_t, const sl_record **records, size_t count, sl_error *err) {
    sl_missing_parents *parents = context;
    sl_buffer lines = {};
    sl_arena arena = {};
    for (size_t i = 0; i < count; i++) {
        const orphan_header header = read_header(records[i]);
        const reference *source = &parents->references[header.reference_index];
        parent_table *table = &parents->tables[source->parent_index];
        const sl_text value = skip_bytes(sl_record_get_key(records[i]), RANK_SIZE + VALUE_OFFSET);
        char digits[20];
        const sl_text cells[] = {sl_text_from_cstr(source->table), sl_text_from_cstr(source->column),
                                 sl_text_from_cstr(table->label), value,
                                 sl_make_text(digits, (size_t)(sl_format_unsigned(digits, header.row_count) - digits))};
        sl_add_report_csv_row(&lines, cells, SL_COUNT(cells), &arena);
        if (table->line_count++ >= MAX_SHOWN) continue;
        json_array_append_new(table->top, json_pack("[osIos?I]", sl_make_json_excerpt(value, EXCERPT_BYTES),
                                                    source->table, (json_int_t)header.row_count,
                                                    sl_make_json_excerpt(read_detail(records[i]), EXCERPT_BYTES),
                                                    header.parent_file, (json_int_t)header.parent_line));
    }
    const bool ok = sl_output_write(parents->output, lines.data, lines.len, err);
    sl_buffer_free(&lines);
    sl_arena_free(&arena);
    return ok;
}

bool sl_missing_parents_write_csv(sl_missing_parents *parents, sl_output *output, sl_error *err) {
    static const char header[] = "\xEF\xBB\xBF"
                                 "table,column,parent_table,value,rows\n";
    if (parents->error.status) return *err = parents->error, false;
    parents->output = output;
    const sl_slice_consumer counter = {.context = parents, .process_slice = count_slice, .is_last_pass = true},
                            writer = {.context = parents, .process_slice = write_slice, .is_last_pass = true};
    return sl_output_write(output, header, strlen(header), err) && sl_sorter_drain(parents->by_value, &counter, err) &&
           sl_sorter_drain(parents->by_row_count, &writer, err);
}

json_t *sl_missing_parents_to_json(const sl_missing_parents *parents) {
    json_t *list = json_array();
    for (size_t i = 0; i < parents->table_count; i++) {
        const parent_table *table = &parents->tables[i];
        json_array_append_new(list, json_pack("{ss sI sI sI sI sI sO}", "table", table->label, "count",
                                              table->value_count, "rows", table->row_count, "absentCount",
                                              table->absent_value_count, "absentRows", table->absent_row_count,
                                              "lineCount", table->line_count, "top", table->top));
    }
    return list;
}

void sl_missing_parents_free(sl_missing_parents *parents) {
    if (!parents) return;
    sl_sorter_free(parents->by_value);
    sl_sorter_free(parents->by_row_count);
    for (size_t i = 0; i < parents->table_count; i++) json_decref(parents->tables[i].top);
    free(parents->tables);
    free(parents->references);
    sl_buffer_free(&parents->key);
    free(parents);
}
