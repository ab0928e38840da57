/* string_format.c: format(), quoting and hexadecimal. */
#include <inttypes.h>
#include <nettle/base16.h>
#include <nettle/md5.h>
#include <stdio.h>

#include "transform/expr/string_util.h"

/* Quotes `text` as a SQL literal, or returns the keyword NULL if text.data is NULL. */
static sl_text quote_literal(sl_text text, sl_arena *arena) {
    if (!text.data) return SL_TEXT("NULL");
    char *start = sl_arena_alloc_bytes(arena, 2 * (size_t)text.len + 3);
    char *end = start;
    if (memchr(text.data, '\\', text.len)) *end++ = 'E';
    *end++ = '\'';
    for (uint32_t offset = 0; offset < text.len; offset++) {
        if (text.data[offset] == '\'' || text.data[offset] == '\\') *end++ = text.data[offset];
        *end++ = text.data[offset];
    }
    *end++ = '\'';
    return sl_text_finish(arena, start, end, 0);
}

SL_KERNEL(eval_quote) {
    out->text = quote_literal(SL_ARG_IS_NULL(0) ? (sl_text){} : SL_ARG(0).text, call->arena);
    return out->text.len > SL_MAX_RESULT_SIZE ? SL_RESULT_TOO_LARGE : nullptr;
}

/* %[position$][-][width]letter */
typedef struct {
    size_t position, width; /* 0 if omitted */
    bool left_align;
    char letter;
} specifier;

static size_t consume_count(sl_text_cursor *in) {
    size_t count = 0;
    for (; sl_is_digit(sl_peek_byte(in, 0)); in->pos++)
        count = SL_MIN(count * 10 + (size_t)(*in->pos - '0'), (size_t)SL_MAX_RESULT_SIZE + 1);
    return count;
}

static specifier consume_specifier(sl_text_cursor *in) {
    const char *start = in->pos;
    specifier spec = {.position = consume_count(in)};
    if (!spec.position || !sl_consume_byte(in, '$')) spec.position = 0, in->pos = start;
    spec.left_align = sl_consume_byte(in, '-');
    spec.width = consume_count(in);
    if (!sl_cursor_at_end(in)) spec.letter = *in->pos++;
    return spec;
}

static void add_padded(sl_string_builder *builder, sl_text text, specifier spec) {
    if (spec.left_align) sl_string_builder_add(builder, text);
    for (size_t width = spec.width ? sl_utf8_count_characters(text) : 0; width < spec.width; width++)
        sl_string_builder_add(builder, SL_TEXT(" "));
    if (!spec.left_align) sl_string_builder_add(builder, text);
}

static const char *format_row(const sl_call *call, const sl_vector *args, size_t row, sl_arena *scratch) {
    const sl_text pattern = SL_ARG(0).text;
    sl_string_builder builder = {.arena = call->arena};
    size_t next_arg = 1;
    size_t offset = 0;
    for (int64_t match; !builder.too_large && (match = sl_text_find(pattern, SL_TEXT("%"), offset)) != SL_NOT_FOUND;) {
        sl_string_builder_add(&builder, sl_text_slice(pattern, offset, (size_t)match));
        sl_text_cursor in = sl_cursor_init(sl_text_slice(pattern, (size_t)match + 1, pattern.len));
        const specifier spec = consume_specifier(&in);
        offset = (size_t)(in.pos - pattern.data);
        if (spec.letter == '%' && offset == (size_t)match + 2) {
            sl_string_builder_add(&builder, SL_TEXT("%"));
            continue;
        }
        if (spec.letter != 's' && spec.letter != 'L')
            return "format() supports only %s, %L and %%, as in %s or %1$-10s";
        if (spec.position) next_arg = spec.position;
        if (next_arg >= call->arg_count) return "too few arguments for format()";
        const sl_text text = args[next_arg].states[row] == SL_PRESENT ? args[next_arg].values[row].text : (sl_text){};
        add_padded(&builder, spec.letter == 'L' ? quote_literal(text, scratch) : text, spec);
        next_arg++;
    }
    sl_string_builder_add(&builder, sl_text_slice(pattern, offset, pattern.len));
    return sl_string_builder_finish(&builder, 0, &call->out.values[row]);
}

static void eval_format(const sl_call *call) {
    const sl_vector *args = sl_call_format_args(call);
    sl_arena scratch = {}; /* the string builder needs exclusive use of call->arena */
    for (size_t row = 0; row < call->row_count; row++) {
        if (call->out.states[row] != SL_PRESENT) continue;
        const char *message = SL_ARG_IS_NULL(0) ? sl_null_result : format_row(call, args, row, &scratch);
        if (message) sl_call_fail(call, row, message);
    }
    sl_arena_free(&scratch);
}

SL_KERNEL(eval_to_hex) {
    enum { BUFFER_SIZE = 17 };
    const uint64_t bits =
        call->arg_types[0].id == SL_BIGINT ? (uint64_t)SL_ARG(0).integer : (uint32_t)SL_ARG(0).integer;
    char *start = sl_arena_alloc_bytes(call->arena, BUFFER_SIZE);
    out->text =
        sl_text_finish(call->arena, start, start + snprintf(start, BUFFER_SIZE, "%" PRIx64, bits), SL_TEXT_PLAIN);
    return nullptr;
}

SL_KERNEL(eval_md5) {
    enum { LENGTH = BASE16_ENCODE_LENGTH(MD5_DIGEST_SIZE) };
    struct md5_ctx state;
    uint8_t digest[MD5_DIGEST_SIZE];
    md5_init(&state);
    md5_update(&state, SL_ARG(0).text.len, (const uint8_t *)SL_ARG(0).text.data);
    md5_digest(&state, sizeof digest, digest);
    char *start = sl_arena_alloc_bytes(call->arena, LENGTH);
    base16_encode_update(start, sizeof digest, digest);
    out->text = (sl_text){.data = start, .len = LENGTH, .flags = SL_TEXT_PLAIN};
    return nullptr;
}

const sl_function sl_string_format_functions[] = {
    {SL_SIGNATURE("format", eval_format, SL_STRING, SL_STRING, SL_ANY), .optional_count = 1, .variadic = true,
     .accepts_nulls = true},
    {SL_SIGNATURE("quote_literal", eval_quote, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("quote_nullable", eval_quote, SL_STRING, SL_STRING), .accepts_nulls = true},
    {SL_SIGNATURE("to_hex", eval_to_hex, SL_STRING, SL_INTEGER)},
    {SL_SIGNATURE("to_hex", eval_to_hex, SL_STRING, SL_BIGINT)},
    {SL_SIGNATURE("md5", eval_md5, SL_STRING, SL_STRING)},
    {},
};
