#include "transform/plan/unpivot_columns.h"

#include "base/memory.h"

/* Returns whether the DDL declares the column as text. */
static bool add_input_column(sl_binder *binder, const char *name) {
    sl_plan *plan = binder->plan;
    const bool is_declared = sl_names_contain(sl_table_get_column_names(plan->table, &plan->arena), name);
    const sl_type type =
        is_declared ? plan->table->columns[sl_table_find_column(plan->table, name)].type : sl_make_type(SL_STRING);
    sl_binder_begin_expr(binder);
    sl_column_indexes *dependencies = &binder->lineage.input_columns;
    *SL_ARENA_APPEND(&plan->arena, dependencies->items, dependencies->count) = plan->input_column_count;
    const int32_t cell = sl_binder_add_slot(binder);
    *SL_ARENA_APPEND(&plan->arena, plan->input_columns, plan->input_column_count) =
        (sl_input_column){.name = name, .raw = SL_NO_SLOT, .cell = cell, .typed = SL_NO_SLOT, .type = type};
    if (!is_declared) sl_binder_assign(binder, name, cell, type);
    return is_declared && type.id >= SL_STRING && type.id <= SL_CHAR;
}

void sl_add_unpivot_columns(sl_binder *binder) {
    sl_plan *plan = binder->plan;
    const sl_names names = plan->table->rules.unpivot_into;
    if (!names.count) return;
    plan->unpivot = sl_arena_alloc(&plan->arena, 1, sizeof *plan->unpivot);
    plan->unpivot->is_value_text = add_input_column(binder, names.items[1]);
    add_input_column(binder, names.items[0]);
    for (size_t i = 0; i < binder->from_names.count; i++)
        if (binder->from[i].type.id < SL_STRING || binder->from[i].type.id > SL_CHAR)
            sl_names_add(&plan->unpivot->native_headers, binder->from_names.items[i], &plan->arena);
}
