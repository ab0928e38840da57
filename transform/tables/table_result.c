#include "transform/tables/table_result.h"

#include "base/memory.h"

sl_column_indexes sl_list_table_entries(const sl_transform *transform, const sl_table *table, sl_arena *arena) {
    sl_column_indexes found = {};
    const sl_indexes all_entries = transform->schemas[table->index].entries;
    for (size_t i = 0; i < all_entries.count; i++) {
        const sl_manifest_entry *entry = &transform->staging->entries[all_entries.items[i]];
        if (!sl_find_hold_note(entry)) *SL_ARENA_APPEND(arena, found.items, found.count) = all_entries.items[i];
    }
    return found;
}

void sl_table_result_free(sl_table_result *result) {
    const sl_table_output *outputs[] = {&result->kept, &result->with_old_rows, &result->current, &result->old_rows,
                                        &result->findings};
    for (size_t i = 0; i < SL_COUNT(outputs); i++) sl_output_free(outputs[i]->output);
    sl_map_free(&result->evicted_keys);
    sl_output_free(result->checkpoint);
    sl_delta_writer_free(result->delta);
    *result = (sl_table_result){};
}
