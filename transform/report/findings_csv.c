#include "transform/report/findings_csv.h"

#include "base/csv_quote.h"

/* A cell with a semicolon is quoted, since that is Excel's list separator in some locales. */
static void add_cell(sl_buffer *out, sl_text cell, char end, sl_arena *arena) {
    if (sl_needs_formula_escape(cell)) cell = sl_text_from_cstr(sl_arena_printf(arena, "'%.*s", SL_TEXT_ARGS(cell)));
    char *cursor = sl_buffer_reserve(out, 2 * (size_t)cell.len + 3);
    cursor =
        cell.len && memchr(cell.data, ';', cell.len) ? sl_csv_put_quoted(cursor, cell) : sl_csv_put_cell(cursor, cell);
    *cursor++ = end;
    sl_buffer_set_end(out, cursor);
}

void sl_add_report_csv_row(sl_buffer *out, const sl_text *cells, size_t count, sl_arena *arena) {
    for (size_t i = 0; i < count; i++) add_cell(out, cells[i], i + 1 < count ? ',' : '\n', arena);
}

static sl_text encode_cells(const char *const *texts, size_t count, char end, sl_arena *arena) {
    sl_buffer cells = {};
    for (size_t i = 0; i < count; i++) add_cell(&cells, sl_text_from_cstr(texts[i]), end, arena);
    const sl_text encoded = sl_make_text(sl_arena_strdup(arena, sl_buffer_to_text(&cells)), cells.len);
    sl_buffer_free(&cells);
    return encoded;
}

sl_csv_cause sl_encode_csv_cause(const sl_cause *cause, sl_arena *arena) {
    static const char *const actions[] = {
        [SL_REJECTED] = "rejected", [SL_HELD] = "held", [SL_NULLED] = "nulled", [SL_WARNED] = "warned"};
    const char *const first[] = {actions[cause->action], cause->table, cause->rule};
    return (sl_csv_cause){encode_cells(first, 3, ',', arena), encode_cells(&cause->column, 1, ',', arena),
                          encode_cells(&cause->message, 1, ',', arena), encode_cells(&cause->fix, 1, '\n', arena)};
}

void sl_findings_csv_add_row(sl_buffer *out, const sl_finding *finding, const sl_csv_cause *cause, sl_arena *arena) {
    static const char *const statuses[] = {[SL_STATUS_NEW] = "new,",
                                           [SL_STATUS_OPEN] = "open,",
                                           [SL_STATUS_SUPERSEDED] = "superseded,",
                                           [SL_STATUS_ACCEPTED] = "accepted,"};
    sl_buffer_add_string(out, statuses[finding->status]);
    sl_buffer_add_text(out, cause->before_file);
    add_cell(out, sl_text_from_cstr(finding->file), ',', arena);
    if (finding->line) sl_buffer_set_end(out, sl_format_unsigned(sl_buffer_reserve(out, 20), (uint64_t)finding->line));
    sl_buffer_add_byte(out, ',');
    sl_buffer_add_text(out, cause->column);
    add_cell(out, finding->value, ',', arena);
    add_cell(out, finding->key, ',', arena);
    if (finding->detail.len) {
        const sl_text message = sl_text_from_cstr(finding->cause->message);
        char *const full = sl_arena_alloc_bytes(arena, (size_t)message.len + 2 + finding->detail.len);
        const char *end = sl_put_bytes(sl_put_bytes(sl_put_bytes(full, message.data, message.len), ": ", 2),
                                       finding->detail.data, finding->detail.len);
        add_cell(out, sl_make_text(full, (size_t)(end - full)), ',', arena);
    } else {
        sl_buffer_add_text(out, cause->message);
    }
    sl_buffer_add_text(out, cause->fix);
}
