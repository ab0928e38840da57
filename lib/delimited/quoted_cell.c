#include "delimited/quoted_cell.h"

#include "base/memory.h"
#include "delimited/record.h"

/* libcsv grows its cell buffer by a fixed increment, 128 bytes by default. */
enum { GROWTH_SIZE = 32 * 1024 };

static int is_space(unsigned char byte) { return sl_is_space_or_tab((char)byte); }

static void *resize_buffer(void *data, size_t size) { return sl_resize(data, size, 1); }

void sl_quoted_cell_init(sl_quoted_cell_parser *quoted, sl_arena *arena) {
    *quoted = (sl_quoted_cell_parser){.arena = arena};
    csv_init(&quoted->parser, CSV_STRICT);
    csv_set_space_func(&quoted->parser, is_space);
    csv_set_realloc_func(&quoted->parser, resize_buffer);
    csv_set_blk_size(&quoted->parser, GROWTH_SIZE);
}

void sl_quoted_cell_start(sl_quoted_cell_parser *quoted, char delimiter, bool backslashes) {
    csv_fini(&quoted->parser, nullptr, nullptr, nullptr);
    csv_set_delim(&quoted->parser, (unsigned char)delimiter);
    quoted->backslashes = backslashes;
    quoted->closed = false;
}

static void store_cell(void *data, size_t len, void *context) {
    sl_quoted_cell_parser *quoted = context;
    quoted->cell = sl_make_text(sl_arena_strdup(quoted->arena, sl_make_text(data, len)), len);
    quoted->closed = true;
}

/* libcsv supports only doubled quotes as escapes. */
static sl_text convert_backslash_escapes(sl_text part, sl_buffer *out) {
    out->len = 0;
    char *dest = sl_buffer_reserve(out, part.len);
    for (uint32_t pos = 0; pos < part.len; pos++) {
        if (part.data[pos] == '\\' && pos + 1 < part.len && (part.data[pos + 1] == '"' || part.data[pos + 1] == '\\')) {
            if (part.data[++pos] == '"') *dest++ = '"';
        }
        *dest++ = part.data[pos];
    }
    sl_buffer_set_end(out, dest);
    return sl_buffer_to_text(out);
}

sl_quote_state sl_quoted_cell_parse(sl_quoted_cell_parser *quoted, sl_text part) {
    if (quoted->backslashes) part = convert_backslash_escapes(part, &quoted->unescaped);
    if (csv_parse(&quoted->parser, part.data, part.len, store_cell, nullptr, quoted) != part.len) return SL_QUOTE_STRAY;
    return quoted->closed ? SL_QUOTE_CLOSED : SL_QUOTE_OPEN;
}

void sl_quoted_cell_free(sl_quoted_cell_parser *quoted) {
    csv_free(&quoted->parser);
    sl_buffer_free(&quoted->unescaped);
}
