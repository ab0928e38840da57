#include "project/table.h"

sl_names sl_table_get_column_names(const sl_table *table, sl_arena *arena) {
    sl_names names = {};
    for (size_t i = 0; i < table->column_count; i++) sl_names_add(&names, table->columns[i].name, arena);
    return names;
}

int32_t sl_table_find_column(const sl_table *table, const char *name) {
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0) return (int32_t)i;
    sl_arena arena = {};
    const int32_t index = sl_name_find(sl_table_get_column_names(table, &arena), name);
    sl_arena_free(&arena);
    return index;
}
