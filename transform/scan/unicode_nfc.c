#include "transform/scan/unicode_nfc.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "base/utf8.h"

enum {
    FIRST_LEAD_BYTE = 0xCC, /* of U+0300, below which every character is stable */
    FIRST_JAMO = 0x1100,
    LAST_JAMO = 0x11FF,
    CACHE_SIZE = 0x20000,
};

typedef enum { UNKNOWN, STABLE, UNSTABLE } stability;

bool sl_may_need_nfc(sl_text text) {
    uint8_t highest = 0;
    for (size_t i = 0; i < text.len; i++) highest = SL_MAX(highest, (uint8_t)text.data[i]);
    return highest >= FIRST_LEAD_BYTE;
}

static sl_text compose_text(sl_text text, sl_arena *arena) {
    utf8proc_uint8_t *result = nullptr;
    const utf8proc_ssize_t len =
        utf8proc_map((const utf8proc_uint8_t *)text.data, text.len, &result, UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    if (len == UTF8PROC_ERROR_NOMEM) sl_out_of_memory();
    const sl_text normalized = sl_make_text((const char *)result, (size_t)SL_MAX(len, 0));
    if (len > 0 && !sl_text_equal(normalized, text))
        text = sl_make_text(sl_arena_strdup(arena, normalized), normalized.len);
    free(result);
    return text;
}

/* Whether NFC leaves a character unchanged in every context. Only combining marks and Korean jamo join a preceding
 * one. */
static bool is_stable(int32_t code, sl_text character, sl_arena *arena) {
    static _Atomic uint8_t cache[CACHE_SIZE];
    const stability cached = code < CACHE_SIZE ? atomic_load_explicit(&cache[code], memory_order_relaxed) : UNSTABLE;
    if (cached != UNKNOWN) return cached == STABLE;
    const utf8proc_category_t category = utf8proc_category(code);
    const bool combines = (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME) ||
                          (code >= FIRST_JAMO && code <= LAST_JAMO);
    const bool stable = !combines && compose_text(character, arena).data == character.data;
    atomic_store_explicit(&cache[code], stable ? STABLE : UNSTABLE, memory_order_relaxed);
    return stable;
}

sl_text sl_normalize_nfc(sl_text text, sl_arena *arena) {
    if (!sl_may_need_nfc(text)) return text;
    for (size_t offset = 0; offset < text.len; offset++) {
        if ((uint8_t)text.data[offset] < FIRST_LEAD_BYTE) continue;
        int32_t code = 0;
        const uint32_t len = sl_utf8_decode(text.data + offset, text.len - offset, &code);
        if (len > 0 && !is_stable(code, sl_make_text(text.data + offset, (size_t)len), arena))
            return compose_text(text, arena);
    }
    return text;
}
