/* Type functions of the opaque type, which reads an array's elements as `type->element`. The syntax and the output are
 * PostgreSQL's: {{1,2},{3,NULL}}, with bounds such as [0:1]= in front if they do not start at 1. */
#include <strings.h>

#include "base/memory.h"
#include "types/text_cursor.h"
#include "types/type_ops.h"
#include "types/vector_ops.h"

enum { MAX_DIMENSIONS = 6 };

typedef struct {
    const sl_type *element;
    sl_parse_options *options; /* NULL if the elements are canonical */
    uint64_t *rounded_count;   /* NULL unless size and scale are applied */
    sl_arena *arena;
    sl_text_cursor in;
    uint32_t element_flags;
    sl_buffer output, element_text;
    size_t dimension_count; /* 0 until the first element */
    int64_t lengths[MAX_DIMENSIONS];
} array_reader;

static bool is_array_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

static void skip_array_spaces(sl_text_cursor *in) {
    while (is_array_space(sl_peek_byte(in, 0))) in->pos++;
}

static bool consume_token(sl_text_cursor *in, char byte) {
    skip_array_spaces(in);
    return sl_consume_byte(in, byte);
}

static bool is_null_keyword(sl_text text) { return text.len == 4 && strncasecmp(text.data, "null", 4) == 0; }

/* Sets *out to the element without its quotes and escapes; `data` is NULL for SQL NULL. */
static bool scan_element(array_reader *reader, sl_text *out) {
    sl_text_cursor *in = &reader->in;
    sl_buffer *text = &reader->element_text;
    const bool is_quoted = consume_token(in, '"');
    bool has_escape = false;
    size_t trimmed_length = text->len = 0;
    for (char byte; (byte = sl_peek_byte(in, 0)) && !strchr(is_quoted ? "\"" : "\",{}", byte); in->pos++) {
        if (byte == '\\' && !sl_peek_byte(in, 1)) return false;
        has_escape |= byte == '\\';
        in->pos += byte == '\\';
        sl_buffer_add(text, in->pos, 1);
        if (is_quoted || !is_array_space(byte)) trimmed_length = text->len;
    }
    *out = sl_make_text(trimmed_length ? text->data : "", trimmed_length);
    if (!is_quoted && !has_escape && is_null_keyword(*out)) *out = (sl_text){};
    return is_quoted ? sl_consume_byte(in, '"') : trimmed_length > 0;
}

static void write_element(sl_buffer *output, sl_text text) {
    const bool is_quoted = !text.len || is_null_keyword(text) || strpbrk(text.data, "\"\\{}, \t\n\v\f\r");
    if (is_quoted) sl_buffer_add_string(output, "\"");
    for (uint32_t offset = 0; offset < text.len; offset++) {
        if (text.data[offset] == '"' || text.data[offset] == '\\') sl_buffer_add_string(output, "\\");
        sl_buffer_add(output, text.data + offset, 1);
    }
    if (is_quoted) sl_buffer_add_string(output, "\"");
}

static sl_value_state read_element(array_reader *reader) {
    const sl_type *type = reader->element;
    sl_value cell = {}, value = {};
    if (!scan_element(reader, &cell.text)) return SL_INVALID;
    uint8_t cell_state = cell.text.data ? SL_PRESENT : SL_NULL, state = SL_NULL;
    if (cell.text.data && type->id != SL_ENUM && (type->id < SL_STRING || type->id > SL_CHAR)) {
        cell.text = sl_text_trim(cell.text);
        cell.text.flags = reader->element_flags;
        if (!cell.text.len) cell_state = SL_NULL;
    }
    const sl_vector result = {&value, &state};
    sl_column_parse_cells(type, (sl_vector){&cell, &cell_state}, 1, reader->options, reader->arena, result);
    if (reader->rounded_count) sl_column_apply_typmod(type, result, 1, reader->arena, reader->rounded_count);
    if (state == SL_NULL) sl_buffer_add_string(&reader->output, "NULL");
    if (state == SL_PRESENT) write_element(&reader->output, sl_value_to_text(type, &value, reader->arena));
    return state == SL_NULL ? SL_PRESENT : state;
}

/* Reads from after an opening brace to its closing brace. */
static sl_value_state read_dimension(array_reader *reader, size_t depth) {
    if (depth == MAX_DIMENSIONS) return SL_INVALID;
    sl_buffer_add_string(&reader->output, "{");
    int64_t length = 0;
    do {
        if (length++) sl_buffer_add_string(&reader->output, ",");
        const bool is_nested = consume_token(&reader->in, '{');
        if (!is_nested && !reader->dimension_count) reader->dimension_count = depth + 1;
        if (!is_nested && reader->dimension_count != depth + 1) return SL_INVALID;
        const sl_value_state state = is_nested ? read_dimension(reader, depth + 1) : read_element(reader);
        if (state != SL_PRESENT) return state;
    } while (consume_token(&reader->in, ','));
    if (!reader->lengths[depth]) reader->lengths[depth] = length;
    sl_buffer_add_string(&reader->output, "}");
    return consume_token(&reader->in, '}') && reader->lengths[depth] == length ? SL_PRESENT : SL_INVALID;
}

static bool read_bound(sl_text_cursor *in, int64_t *bound) {
    const bool is_negative = sl_consume_byte(in, '-');
    if (!sl_is_digit(sl_peek_byte(in, 0))) return false;
    for (*bound = 0; sl_is_digit(sl_peek_byte(in, 0)); in->pos++)
        if ((*bound = *bound * 10 + (*in->pos - '0')) >= INT32_MAX) return false;
    if (is_negative) *bound = -*bound;
    return true;
}

/* Reads the optional [lower:upper]...= prefix into the expected lengths. */
static bool read_bounds(array_reader *reader) {
    bool starts_at_one = true;
    while (consume_token(&reader->in, '[')) {
        int64_t lower = 1, upper = 0;
        if (reader->dimension_count == MAX_DIMENSIONS || !read_bound(&reader->in, &upper)) return false;
        if (sl_consume_byte(&reader->in, ':')) {
            lower = upper;
            if (!read_bound(&reader->in, &upper)) return false;
        }
        if (upper < lower || !sl_consume_byte(&reader->in, ']')) return false;
        reader->lengths[reader->dimension_count++] = upper - lower + 1;
        starts_at_one &= lower == 1;
        sl_buffer_add_string(&reader->output, sl_arena_printf(reader->arena, "[%d:%d]", (int)lower, (int)upper));
    }
    if (starts_at_one) reader->output.len = 0;
    else sl_buffer_add_string(&reader->output, "=");
    return !reader->dimension_count || consume_token(&reader->in, '=');
}

static sl_value_state rewrite_array(array_reader reader, sl_text text, sl_value *out) {
    reader.in = sl_cursor_init(text);
    reader.element_flags = text.flags & SL_TEXT_NATIVE;
    sl_value_state state = read_bounds(&reader) && consume_token(&reader.in, '{') ? SL_PRESENT : SL_INVALID;
    if (state == SL_PRESENT && !reader.dimension_count && consume_token(&reader.in, '}'))
        sl_buffer_add_string(&reader.output, "{}");
    else if (state == SL_PRESENT) state = read_dimension(&reader, 0);
    if (state == SL_PRESENT && !sl_cursor_at_end(&reader.in)) state = SL_INVALID;
    if (state == SL_PRESENT)
        out->text = sl_make_text(sl_arena_strdup(reader.arena, sl_buffer_to_text(&reader.output)), reader.output.len);
    sl_buffer_free(&reader.output);
    sl_buffer_free(&reader.element_text);
    return state;
}

SL_CELL_PARSER(sl_opaque_parse) {
    if (type->element && options)
        return rewrite_array((array_reader){.element = type->element, .options = options, .arena = arena}, cell, out);
    out->text = cell;
    return SL_PRESENT;
}

SL_TYPMOD_FUNCTION(sl_array_apply_typmod) {
    return rewrite_array((array_reader){.element = type->element, .rounded_count = rounded_count, .arena = arena},
                         value->text, value);
}
