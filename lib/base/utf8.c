#include "base/utf8.h"

bool sl_is_valid_utf8(sl_text text) {
    int32_t code_point = 0;
    for (size_t pos = 0, len = 0; pos < text.len; pos += len) {
        const bool is_ascii_word = text.len - pos >= 8 && !(sl_load_word(text.data + pos) & SL_NON_ASCII_BITS);
        len = is_ascii_word ? 8 : sl_utf8_decode(text.data + pos, text.len - pos, &code_point);
        if (!len) return false;
    }
    return true;
}
