/* money.h: the server reads `money` by its lc_monetary, so canonical amounts are rewritten in that notation. */
#pragma once
#include "load/warehouse/warehouse.h"

typedef struct {
    int32_t scale;
    char decimal_separator;
} sl_money_format;

[[nodiscard]] bool sl_postgres_get_money_format(sl_warehouse *self, sl_money_format *out, sl_error *err);
/* Rewrites the canonical `cells` of a money or money[] column in place. Returns false if one is not canonical. */
bool sl_localize_money(sl_money_format format, sl_vector cells, size_t row_count, sl_arena *arena);
