/* Type functions of the text types, boolean, enums and uuid. */
#include "types/locale_words.h"
#include "types/text_cursor.h"
#include "types/type_ops.h"

static sl_text strip_padding(sl_text text) {
    while (text.len && text.data[text.len - 1] == ' ') text.len--;
    return text;
}

SL_CELL_PARSER(sl_string_parse) {
    out->text = type->id == SL_CHAR ? strip_padding(cell) : cell;
    return SL_PRESENT;
}

/* Trailing spaces beyond type->size are truncated, as in PostgreSQL. */
SL_TYPMOD_FUNCTION(sl_string_apply_typmod) {
    const sl_text trimmed = strip_padding(value->text);
    if (type->id == SL_CHAR) value->text = trimmed;
    if (type->size == SL_UNBOUNDED || value->text.len <= (uint32_t)type->size) return SL_PRESENT;
    const size_t character_count = sl_utf8_count_characters(trimmed), size = (size_t)type->size;
    if (character_count > size) return SL_TOO_LONG;
    if (value->text.len - trimmed.len > size - character_count)
        value->text.len = trimmed.len + (uint32_t)(size - character_count);
    return SL_PRESENT;
}

SL_ENCODER(sl_string_format) { return sl_put_bytes(out, value->text.data, value->text.len); }

SL_ENCODER(sl_char_format) {
    out = sl_put_bytes(out, value->text.data, value->text.len);
    for (int64_t count = (int64_t)sl_utf8_count_characters(value->text); count < type->size; count++) *out++ = ' ';
    return out;
}

char *sl_put_lower_case(char *out, sl_text text) {
    for (uint32_t offset = 0; offset < text.len;) {
        const char byte = text.data[offset];
        int32_t code_point = 0;
        const uint32_t length = byte & 0x80 ? sl_utf8_decode(text.data + offset, text.len - offset, &code_point) : 0;
        if (length) out = sl_put_utf8(out, utf8proc_tolower(code_point));
        else *out++ = (char)(byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte);
        offset += length ? length : 1;
    }
    return out;
}

/* Text never contains NUL, so NUL terminates the key. */
SL_ENCODER(sl_string_encode_key) {
    out = type->variant == SL_CITEXT ? sl_put_lower_case(out, value->text)
                                     : sl_put_bytes(out, value->text.data, value->text.len);
    *out = '\0';
    return out + 1;
}

int sl_string_compare(const sl_value *a, const sl_value *b) { return sl_text_compare(a->text, b->text); }

SL_CELL_PARSER(sl_boolean_parse) {
    static const char true_words[] = "t true 1 y yes s on tr tru ye 1.0";
    static const char false_words[] = "f false 0 n no off of fa fal fals 0.0";
    const int initial = cell.len ? cell.data[0] | 0x20 : 0;
    const bool may_be_false = initial == 'f' || initial == 'n' || initial == '0' || initial == 'o';
    out->integer = !(may_be_false && sl_is_word_in_list(cell, false_words));
    if (!out->integer || sl_is_word_in_list(cell, true_words)) return SL_PRESENT;
    const sl_locale_word *word = sl_find_locale_word(cell, &sl_boolean_words);
    if (!word) return SL_INVALID;
    out->integer = word->value;
    return SL_PRESENT;
}

SL_ENCODER(sl_boolean_format) { return sl_put_bytes(out, value->integer ? "t" : "f", 1); }
SL_ENCODER(sl_boolean_encode_binary) { return sl_put_bytes(out, value->integer ? "\1" : "", 1); }

SL_CELL_PARSER(sl_enum_parse) {
    for (size_t i = 0; i < type->enumeration->label_count; i++) {
        if (!sl_text_equal(cell, sl_text_from_cstr(type->enumeration->labels[i]))) continue;
        out->integer = (int64_t)i;
        return SL_PRESENT;
    }
    return SL_INVALID;
}

SL_ENCODER(sl_enum_format) { return stpcpy(out, type->enumeration->labels[value->integer]); }

static int consume_hex_digit(sl_text_cursor *in) {
    const char byte = sl_peek_byte(in, 0);
    if (!sl_is_digit(byte) && (uint8_t)((byte | 0x20) - 'a') >= 6) return -1;
    in->pos++;
    return (byte & 0xF) + 9 * (byte >> 6);
}

SL_CELL_PARSER(sl_uuid_parse) {
    sl_text_cursor in = sl_cursor_init(cell);
    const bool braced = sl_consume_byte(&in, '{');
    for (size_t i = 0; i < sizeof out->uuid; i++) {
        if (i && i % 2 == 0) sl_consume_byte(&in, '-');
        const int high = consume_hex_digit(&in), low = consume_hex_digit(&in);
        if (high < 0 || low < 0) return SL_INVALID;
        out->uuid[i] = (uint8_t)(high << 4 | low);
    }
    return braced == sl_consume_byte(&in, '}') && sl_cursor_at_end(&in) ? SL_PRESENT : SL_INVALID;
}

SL_ENCODER(sl_uuid_format) {
    static const char hex[] = "0123456789abcdef";
    for (size_t i = 0; i < sizeof value->uuid; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10) *out++ = '-';
        *out++ = hex[value->uuid[i] >> 4];
        *out++ = hex[value->uuid[i] & 0xF];
    }
    return out;
}

SL_ENCODER(sl_uuid_encode_binary) { return mempcpy(out, value->uuid, sizeof value->uuid); }

SL_ENCODER(sl_uuid_encode_key) {
    *out = '\1'; /* the first byte of the UUID could equal SL_NULL_KEY */
    return sl_uuid_encode_binary(type, value, out + 1);
}

int sl_uuid_compare(const sl_value *a, const sl_value *b) { return memcmp(a->uuid, b->uuid, sizeof a->uuid); }
