#include "transform/expr/text_array.h"

#include <strings.h>

const char sl_invalid_list_error[] = "the value is not a list of one dimension";
const sl_enum sl_list_type_tag = {.sql_name = "text[]"};

static bool is_null_keyword(sl_text text) {
    return text.len == 4 && (text.data[0] | 0x20) == 'n' && strncasecmp(text.data, "null", 4) == 0;
}

static bool is_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

/* The bytes that require an element to be quoted. */
static const bool is_special[256] = {[','] = true,  ['"'] = true,  ['\\'] = true, ['{'] = true,
                                     ['}'] = true,  [' '] = true,  ['\t'] = true, ['\n'] = true,
                                     ['\v'] = true, ['\f'] = true, ['\r'] = true};

static uint32_t count_plain_bytes(sl_text text) {
    uint32_t offset = 0;
    while (offset < text.len && !is_special[(uint8_t)text.data[offset]]) offset++;
    return offset;
}

static bool needs_quotes(sl_text text) {
    return text.len == 0 || count_plain_bytes(text) < text.len || is_null_keyword(text);
}

void sl_list_add(sl_string_builder *list, sl_text element) {
    sl_string_builder_add(list, list->len ? SL_TEXT(",") : SL_TEXT("{"));
    if (!element.data || !needs_quotes(element)) {
        sl_string_builder_add(list, element.data ? element : SL_TEXT("NULL"));
        return;
    }
    sl_string_builder_add(list, SL_TEXT("\""));
    uint32_t consumed = 0;
    for (uint32_t offset = 0; offset < element.len; offset++) {
        if (element.data[offset] != '"' && element.data[offset] != '\\') continue;
        sl_string_builder_add(list, sl_text_slice(element, consumed, offset));
        sl_string_builder_add(list, SL_TEXT("\\"));
        consumed = offset;
    }
    sl_string_builder_add(list, sl_text_slice(element, consumed, element.len));
    sl_string_builder_add(list, SL_TEXT("\""));
}

const char *sl_list_finish(sl_string_builder *list, sl_value *out) {
    sl_string_builder_add(list, list->len ? SL_TEXT("}") : SL_TEXT("{}"));
    return sl_string_builder_finish(list, 0, out);
}

bool sl_list_split_plain(sl_text text, char separator, sl_arena *arena, sl_text *list) {
    enum {
        TWO_COMMAS = ',' << 8 | ',',
        NULL_KEYWORD = 'n' << 24 | 'u' << 16 | 'l' << 8 | 'l',
        LOWER_CASE = 0x20202020
    };
    char *start = sl_arena_alloc_bytes(arena, (size_t)text.len + 2);
    uint32_t window = ','; /* the last four bytes written */
    bool is_plain = true;
    for (uint32_t offset = 0; offset < text.len; offset++) {
        const uint8_t byte = (uint8_t)text.data[offset];
        const uint8_t separator_mask = (uint8_t)-(byte == (uint8_t)separator);
        window = window << 8 | (uint8_t)((separator_mask & ',') | (~separator_mask & byte));
        start[offset + 1] = (char)window;
        is_plain &= (is_special[byte] <= separator_mask) & ((uint16_t)window != TWO_COMMAS) &
                    ((window | LOWER_CASE) != NULL_KEYWORD);
    }
    start[0] = '{';
    start[text.len + 1] = '}';
    *list = sl_make_text(start, (size_t)text.len + 2);
    return is_plain && (uint8_t)window != ',';
}

static sl_text trim_spaces(sl_text text) {
    while (text.len && is_space(text.data[0])) text = sl_text_slice(text, 1, text.len);
    while (text.len && is_space(text.data[text.len - 1])) text.len--;
    return text;
}

/* `remaining` starts as the text between the braces; its `data` is NULL after the last element. */
sl_list_cursor sl_list_open_cursor(sl_text list) {
    list = trim_spaces(list);
    if (list.len < 2 || list.data[0] != '{' || list.data[list.len - 1] != '}') return (sl_list_cursor){};
    const sl_text contents = trim_spaces(sl_make_text(list.data + 1, list.len - 2));
    return contents.len ? (sl_list_cursor){.remaining = contents} : (sl_list_cursor){.finished = true};
}

static sl_text unquote_element(sl_text text, sl_arena *arena) {
    char *start = sl_arena_alloc_bytes(arena, text.len);
    char *out = start;
    for (uint32_t offset = 0; offset < text.len; offset++) {
        if (text.data[offset] == '"') continue;
        offset += text.data[offset] == '\\' && offset + 1 < text.len;
        *out++ = text.data[offset];
    }
    return sl_text_finish(arena, start, out, 0);
}

bool sl_list_next(sl_list_cursor *cursor, sl_arena *arena, sl_text *element) {
    const sl_text remaining = cursor->remaining;
    if (!remaining.data) return false;
    bool in_quotes = false;
    bool is_unquoted = true;
    uint32_t end = count_plain_bytes(remaining);
    for (; end < remaining.len && (in_quotes || remaining.data[end] != ','); end++) {
        const char byte = remaining.data[end];
        if (!in_quotes && (byte == '{' || byte == '}')) return false;
        is_unquoted &= byte != '"' && byte != '\\';
        in_quotes ^= byte == '"';
        end += byte == '\\';
    }
    if (in_quotes || end > remaining.len) return false;
    const sl_text text = trim_spaces(sl_text_slice(remaining, 0, end));
    if (text.len == 0) return false;
    *element = !is_unquoted ? unquote_element(text, arena) : is_null_keyword(text) ? (sl_text){} : text;
    *cursor = end == remaining.len ? (sl_list_cursor){.finished = true}
                                   : (sl_list_cursor){.remaining = sl_text_slice(remaining, end + 1, remaining.len)};
    return true;
}
