/* json is stored verbatim. jsonb is normalized to PostgreSQL's output format, so equal values have equal text. */
#include "base/buffer.h"
#include "base/memory.h"
#include "types/number_parser.h"
#include "types/type_ops.h"
#include "json/scan.h"
#include "json/write.h"

/* Exponents are expanded, so a short cell could otherwise produce a huge output. */
enum { MAX_JSONB_SIZE = 64 << 20 };

typedef struct {
    sl_text name;
    sl_json value;
} object_member;

SL_CELL_PARSER(sl_json_parse_cell) {
    sl_json parsed;
    out->text = cell;
    return sl_json_parse(cell, &parsed) ? SL_PRESENT : SL_INVALID;
}

/* Orders by name length, then by name bytes, then by source position. */
static int compare_members(const void *left, const void *right) {
    const object_member *a = left, *b = right;
    if (a->name.len != b->name.len) return SL_COMPARE(a->name.len, b->name.len);
    const int order = sl_text_compare(a->name, b->name);
    return order ? order : SL_COMPARE(a->value.source.data, b->value.source.data);
}

static bool add_value(sl_buffer *out, sl_json value, sl_arena *arena);

// NOLINTBEGIN(misc-no-recursion): sl_json_parse has bounded the depth
static bool add_object(sl_buffer *out, sl_json object, sl_arena *arena) {
    object_member *members = nullptr;
    size_t count = 0;
    sl_json name, value;
    for (sl_json_cursor cursor = sl_json_enter(object); sl_json_next_member(&cursor, &name, &value);)
        *SL_ARENA_APPEND(arena, members, count) = (object_member){sl_json_get_text(name, arena), value};
    if (count) qsort(members, count, sizeof *members, compare_members);
    sl_buffer_add_byte(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && sl_text_equal(members[i].name, members[i + 1].name)) continue;
        sl_json_add_string(out, members[i].name);
        sl_buffer_add_string(out, ": ");
        if (!add_value(out, members[i].value, arena)) return false;
        if (i + 1 < count) sl_buffer_add_string(out, ", ");
    }
    sl_buffer_add_byte(out, '}');
    return true;
}

static bool add_array(sl_buffer *out, sl_json array, sl_arena *arena) {
    const char *separator = "";
    sl_json element;
    sl_buffer_add_byte(out, '[');
    for (sl_json_cursor cursor = sl_json_enter(array); sl_json_next_element(&cursor, &element); separator = ", ") {
        sl_buffer_add_string(out, separator);
        if (!add_value(out, element, arena)) return false;
    }
    sl_buffer_add_byte(out, ']');
    return true;
}

static bool add_value(sl_buffer *out, sl_json value, sl_arena *arena) {
    sl_value number;
    switch (value.kind) {
    case SL_JSON_OBJECT: return add_object(out, value, arena);
    case SL_JSON_ARRAY: return add_array(out, value, arena);
    case SL_JSON_STRING: sl_json_add_string(out, sl_json_get_text(value, arena)); break;
    case SL_JSON_NUMBER:
        if (sl_parse_number(value.source, nullptr, false, arena, &number.decimal) != SL_PRESENT) return false;
        sl_buffer_set_end(out, sl_numeric_format(nullptr, &number, sl_buffer_reserve(out, SL_DECIMAL_TEXT_SIZE)));
        break;
    default: sl_buffer_add_text(out, value.source);
    }
    return out->len <= MAX_JSONB_SIZE;
}
// NOLINTEND(misc-no-recursion)

SL_CELL_PARSER(sl_jsonb_parse_cell) {
    sl_json parsed;
    if (!sl_json_parse(cell, &parsed)) return SL_INVALID;
    sl_buffer text = {};
    const bool fits = add_value(&text, parsed, arena);
    if (fits) out->text = sl_make_text(sl_arena_strdup(arena, sl_buffer_to_text(&text)), text.len);
    sl_buffer_free(&text);
    return fits ? SL_PRESENT : SL_OUT_OF_RANGE;
}

SL_ENCODER(sl_jsonb_encode_binary) {
    *out = '\1'; /* jsonb binary format version */
    return sl_put_bytes(out + 1, value->text.data, value->text.len);
}
