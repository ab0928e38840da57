#include "transform/scan/unnest.h"

#include "base/memory.h"
#include "transform/scan/row_expansion.h"
#include "transform/scan/unicode_nfc.h"
#include "json/scan.h"

typedef enum { ELEMENT, NO_ELEMENTS, NOT_AN_ARRAY } element_kind;

typedef struct {
    element_kind kind;
    uint32_t row, index;
    sl_json value;
} element;

/* The input column that a JSON key maps to. */
typedef struct {
    int32_t column_index; /* negative for none */
    int32_t rank;         /* an exact match outranks a normalized one */
} key_mapping;

struct sl_unnester {
    const sl_input_cells *cells;
    size_t row;
    bool in_array; /* `cursor` is inside the array of `row` */
    sl_json_cursor cursor;
    uint32_t index;
    element elements[SL_BATCH_ROWS];
    const sl_source *source;
    sl_map mappings; /* cache for `source`, by the key's JSON text */
};

enum { MAX_CACHED_MAPPINGS = 1 << 16 };

sl_unnester *sl_unnester_new(void) { return sl_alloc(1, sizeof(sl_unnester)); }

void sl_unnester_start(sl_unnester *unnester, const sl_input_cells *cells) {
    unnester->cells = cells;
    unnester->row = 0;
    unnester->in_array = false;
}

static bool is_null_cell(sl_text cell, const sl_source *source) {
    for (size_t i = 0; i < source->nulls.count; i++)
        if (sl_text_equal(cell, sl_text_from_cstr(source->nulls.items[i]))) return true;
    return cell.len == 0 || sl_is_null_token(cell);
}

static bool read_next_element(sl_unnester *u, const sl_batch *batch, element *out) {
    const sl_vector arrays = u->cells->filled[batch->plan->unnest_column];
    *out = (element){.row = (uint32_t)u->row, .index = ++u->index};
    if (u->in_array && sl_json_next_element(&u->cursor, &out->value)) return true;
    u->row += u->in_array;
    u->in_array = false;
    if (u->row == u->cells->row_count) return false;
    const sl_text cell = arrays.states[u->row] == SL_PRESENT ? sl_text_trim(arrays.values[u->row].text) : SL_TEXT("");
    *out = (element){.kind = NO_ELEMENTS, .row = (uint32_t)u->row, .value.source = cell};
    u->index = 0;
    sl_json array = {};
    if (sl_json_parse(cell, &array) && array.kind == SL_JSON_ARRAY) {
        u->cursor = sl_json_enter(array);
        u->in_array = sl_json_next_element(&u->cursor, &out->value);
        if (u->in_array) out->kind = ELEMENT;
    } else if (!is_null_cell(cell, batch->input->settings)) {
        out->kind = NOT_AN_ARRAY;
    }
    u->row += !u->in_array;
    return true;
}

static key_mapping map_key(sl_unnester *u, sl_batch *batch, sl_json key) {
    key_mapping found = {-1, 0};
    const sl_record *cached = sl_map_find(&u->mappings, key.source);
    if (cached) return memcpy(&found, sl_record_get_payload(cached).data, sizeof found), found;
    const sl_plan *plan = batch->plan;
    const char *name = sl_arena_strdup(&batch->arena, sl_json_get_text(key, &batch->arena));
    const sl_names names = {&name, 1};
    for (size_t i = 0; i < plan->input_column_count; i++) {
        const char *column = plan->input_columns[i].name;
        const int32_t rank = 1 + (strcmp(column, name) == 0);
        if (rank > found.rank &&
            (u->source ? sl_source_find_column(u->source, names, column) : sl_name_find(names, column)) == 0)
            found = (key_mapping){(int32_t)i, rank};
    }
    if (u->mappings.count < MAX_CACHED_MAPPINGS)
        sl_map_add(&u->mappings, key.source, sl_make_text((const char *)&found, sizeof found));
    return found;
}

static void set_cell(sl_batch *batch, sl_input_cells *cells, size_t column_index, size_t row, sl_json value) {
    const sl_text text = sl_json_get_text(value, &batch->arena);
    const sl_vector vectors[] = {cells->filled[column_index], cells->raw[column_index]};
    for (size_t i = 0; i < SL_COUNT(vectors) && vectors[i].values; i++) {
        vectors[i].values[row].text = text;
        vectors[i].states[row] = value.kind == SL_JSON_NULL ? SL_NULL : SL_PRESENT;
    }
    /* An escape can stand for a character that the bytes of the file do not show. */
    cells->may_need_nfc |= value.kind == SL_JSON_STRING && text.len + 2 != value.source.len;
    batch->found_in_elements[column_index] = true;
    if (!batch->plan->input_columns[column_index].is_inherited) return;
    if (!cells->is_from_element[column_index])
        cells->is_from_element[column_index] = sl_arena_alloc(&batch->arena, batch->row_count, 1);
    cells->is_from_element[column_index][row] = true;
}

static void reject_element(sl_batch *batch, size_t row, size_t column_index, const char *message, sl_text value) {
    const sl_finding_params params = {
        .kind = SL_FINDING_BAD_ARRAY, .column = batch->plan->input_columns[column_index].name, .text = message};
    sl_batch_reject(batch, row, &params, value);
}

static void assign_element(sl_unnester *u, sl_batch *batch, sl_input_cells *cells, size_t row, uint8_t *ranks) {
    const sl_plan *plan = batch->plan;
    const element *item = &u->elements[row];
    batch->has_no_value[row] = item->kind == NO_ELEMENTS;
    if (item->kind == NOT_AN_ARRAY)
        reject_element(batch, row, (size_t)plan->unnest_column, "the value is not a JSON array", item->value.source);
    if (item->kind != ELEMENT) return;
    set_cell(batch, cells, (size_t)plan->unnest_column, row, item->value);
    if (item->value.kind != SL_JSON_OBJECT) return;
    memset(ranks, 0, plan->input_column_count);
    sl_json key, value;
    for (sl_json_cursor members = sl_json_enter(item->value); sl_json_next_member(&members, &key, &value);) {
        const key_mapping mapping = map_key(u, batch, key);
        if (mapping.column_index < 0 || mapping.rank < ranks[mapping.column_index]) continue;
        if (mapping.rank == ranks[mapping.column_index])
            reject_element(batch, row, (size_t)mapping.column_index, "the element has two keys for this column",
                           item->value.source);
        ranks[mapping.column_index] = (uint8_t)mapping.rank;
        set_cell(batch, cells, (size_t)mapping.column_index, row, value);
    }
}

bool sl_unnester_next(sl_unnester *unnester, sl_batch *batch, sl_input_cells *cells) {
    size_t count = 0;
    const size_t max_count = sl_get_max_batch_rows(batch->plan->input_column_count);
    while (count < max_count && read_next_element(unnester, batch, &unnester->elements[count])) count++;
    if (count == 0) return false;
    if (unnester->source != batch->input->source) sl_map_clear(&unnester->mappings);
    unnester->source = batch->input->source;
    uint32_t outer_rows[SL_BATCH_ROWS];
    for (size_t row = 0; row < count; row++) outer_rows[row] = unnester->elements[row].row;
    *cells = sl_begin_expanded_batch(batch, unnester->cells, outer_rows, count, 0);
    for (size_t row = 0; cells->row_digests && row < count; row++)
        cells->row_digests[row] =
            sl_digest_combine(cells->row_digests[row], &unnester->elements[row].index, sizeof(uint32_t));
    uint8_t *ranks = sl_arena_alloc_array(&batch->arena, batch->plan->input_column_count, 1);
    for (size_t row = 0; row < count; row++) assign_element(unnester, batch, cells, row, ranks);
    return true;
}

void sl_unnester_free(sl_unnester *unnester) {
    if (unnester) sl_map_free(&unnester->mappings);
    free(unnester);
}
