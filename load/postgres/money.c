#include "load/postgres/money.h"

#include "base/memory.h"
#include "types/decimal.h"

bool sl_postgres_get_money_format(sl_warehouse *self, sl_money_format *out, sl_error *err) {
    sl_result_set result;
    if (!sl_run_query(self,
                      "SELECT scale(1::money::numeric), coalesce(substring(1.5::money::text FROM '1([ -~])5'), '.')",
                      &result, err))
        return false;
    *out = (sl_money_format){(int32_t)strtol(result.rows[0][0], nullptr, 10), *result.rows[0][1]};
    return true;
}

static bool add_amount(sl_money_format format, sl_text amount, sl_arena *arena, sl_buffer *out) {
    const sl_type numeric = sl_make_type(SL_NUMERIC);
    sl_value value;
    if (sl_types[SL_NUMERIC].parse_canonical(&numeric, amount, arena, &value) != SL_PRESENT ||
        !sl_decimal_round(value.decimal, format.scale, SL_HALF_AWAY, arena, &value.decimal))
        return false;
    const size_t start = out->len;
    sl_buffer_add_text(out, sl_value_to_text(&numeric, &value, arena));
    char *point = memchr(out->data + start, '.', out->len - start);
    if (point) *point = format.decimal_separator;
    return true;
}

/* An array's amounts are quoted, since the separator may be a comma. */
static bool add_array(sl_money_format format, const char *array, sl_arena *arena, sl_buffer *out) {
    static const char amount_bytes[] = "-.0123456789";
    for (size_t length = strcspn(array, "{"); *array; length = strcspn(array, amount_bytes)) {
        sl_buffer_add(out, array, length);
        array += length;
        const sl_text amount = sl_make_text(array, strspn(array, amount_bytes));
        if (!amount.len) continue;
        sl_buffer_add_string(out, "\"");
        if (!add_amount(format, amount, arena, out)) return false;
        sl_buffer_add_string(out, "\"");
        array += amount.len;
    }
    return true;
}

bool sl_localize_money(sl_money_format format, sl_vector cells, size_t row_count, sl_arena *arena) {
    sl_buffer text = {};
    bool ok = true;
    for (size_t row = 0; ok && row < row_count; row++) {
        if (cells.states[row] != SL_PRESENT) continue;
        sl_text *cell = &cells.values[row].text;
        text.len = 0;
        ok = memchr(cell->data, '{', cell->len) ? add_array(format, sl_arena_strdup(arena, *cell), arena, &text)
                                                : add_amount(format, *cell, arena, &text);
        *cell = sl_make_text(sl_arena_strdup(arena, sl_buffer_to_text(&text)), text.len);
    }
    sl_buffer_free(&text);
    return ok;
}
