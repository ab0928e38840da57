#include "project/config/external_table.h"

enum { ALL_ROWS_BASIS_POINTS = 10000 };

void sl_remove_warehouse_rules(sl_table *table) {
    table->foreign_key_count = 0;
    table->checks = (sl_config_entries){};
    for (size_t i = 0; i < table->column_count; i++) {
        table->columns[i].default_kind = SL_DEFAULT_NONE;
        table->columns[i].default_sql = (sl_config_entry){};
    }
}

sl_source sl_make_external_source(const sl_table *table, sl_arena *arena) {
    return (sl_source){.name = sl_arena_printf(arena, "%s@warehouse", table->label),
                       .file = table->rules.file,
                       .is_external = true,
                       .max_rejected = ALL_ROWS_BASIS_POINTS};
}
