#include "transform/tables/fingerprint.h"

#include "base/file.h"
#include "types/time_zone.h"

static sl_digest combine_digests(sl_digest digest, sl_digest other) {
    return sl_digest_combine(digest, &other, sizeof other);
}

/* An upgrade of either package replaces its file. */
static sl_digest digest_system_data(void) {
    sl_buffer zone_list = {};
    sl_buffer_printf(&zone_list, "%s/tzdata.zi", sl_get_zone_directory());
    const sl_file_signature zones = sl_get_file_signature(sl_buffer_to_string(&zone_list)),
                            countries = sl_get_file_signature(SL_ISO_3166_PATH);
    const uint64_t numbers[] = {zones.size, (uint64_t)zones.mtime, countries.size, (uint64_t)countries.mtime};
    const sl_digest digest = sl_digest_combine_string(sl_compute_digest(numbers, sizeof numbers), zone_list.data);
    sl_buffer_free(&zone_list);
    return sl_digest_combine_string(digest, SL_CACHE_FORMAT);
}

sl_digest sl_compute_run_digest(const sl_project *project, const sl_staging *staging) {
    const sl_digest parts[] = {digest_system_data(), project->digest, project->corrections.file_digest,
                               staging->digest};
    return sl_compute_digest(parts, sizeof parts);
}

sl_digest sl_compute_rules_digest(sl_transform *transform, const sl_table *table) {
    const sl_tables parents = sl_get_dependencies(transform->plans[table->index], &transform->arena);
    sl_digest digest = table->digest;
    for (size_t i = 0; i < parents.count; i++)
        digest = combine_digests(digest, transform->results[parents.items[i]->index].with_old_rows.file.rules_digest);
    return digest;
}

static sl_digest digest_column(sl_digest digest, const char *name, const sl_type *type, uint32_t flags) {
    const int64_t numbers[] = {type->id, type->size, type->scale, flags};
    return sl_digest_combine_string(sl_digest_combine(digest, numbers, sizeof numbers), name);
}

/* A plan also depends on the headers of all the table's files. */
static sl_digest digest_plan(sl_digest digest, const sl_plan *plan) {
    const sl_output_schema *schema = plan->schema;
    const uint64_t numbers[] = {plan->slot_count,      plan->site_count,       plan->probe_count, plan->reference_count,
                                plan->key_may_be_null, schema->nulls_are_keys, schema->has_input, schema->column_count};
    digest = sl_digest_combine(sl_digest_combine(digest, numbers, sizeof numbers), schema->key.items,
                               schema->key.count * sizeof *schema->key.items);
    for (size_t i = 0; i < schema->column_count; i++) {
        const sl_processed_column *column = &schema->columns[i];
        digest =
            digest_column(digest, column->name, &column->type, column->has_source + 2U * column->database_fills_null);
    }
    for (size_t i = 0; i < plan->input_column_count; i++) {
        const sl_input_column *column = &plan->input_columns[i];
        digest = digest_column(digest, column->name, &column->type, column->is_required);
    }
    return digest;
}

/* Lists the tables that share a source with `table`, whose columns may resolve its formats. */
static sl_indexes list_siblings(const sl_table *table, sl_arena *arena) {
    sl_indexes siblings = {};
    for (size_t i = 0; i < table->rules.source_count; i++) {
        const sl_tables readers = table->rules.sources[i]->tables;
        for (size_t j = 0; j < readers.count; j++)
            *SL_ARENA_APPEND(arena, siblings.items, siblings.count) = readers.items[j]->index;
    }
    sl_sort_unique_indexes(&siblings);
    return siblings;
}

sl_digest sl_compute_definition_digest(sl_transform *transform, const sl_table *table) {
    const sl_digest parts[] = {digest_system_data(),
                               sl_compute_rules_digest(transform, table),
                               table->corrections_digest,
                               {.low = transform->schemas[table->index].is_referenced}};
    sl_digest digest = digest_plan(sl_compute_digest(parts, sizeof parts), transform->plans[table->index]);
    sl_arena scratch = {};
    const sl_indexes siblings = list_siblings(table, &scratch);
    for (size_t i = 0; i < siblings.count; i++) {
        const sl_plan *plan = transform->plans[siblings.items[i]];
        digest = digest_plan(combine_digests(digest, plan->table->digest), plan);
    }
    sl_arena_free(&scratch);
    const sl_tables parents = sl_get_dependencies(transform->plans[table->index], &transform->arena);
    for (size_t i = 0; i < parents.count; i++) digest = digest_plan(digest, transform->plans[parents.items[i]->index]);
    return digest;
}

static sl_digest digest_entry(sl_digest digest, const sl_manifest_entry *entry, bool is_excluded) {
    const uint32_t traits[] = {entry->run_number,
                               entry->is_typed,
                               entry->is_workbook,
                               entry->date1904,
                               (uint32_t)entry->unterminated_line,
                               entry->is_last_cell_short,
                               entry->are_titles_staged,
                               (uint32_t)entry->titles.count,
                               is_excluded};
    digest = sl_digest_combine(
        combine_digests(combine_digests(digest, entry->rows_file.digest), entry->malformed_file.digest), traits,
        sizeof traits);
    for (size_t i = 0; i < entry->headers.count; i++)
        digest = sl_digest_combine_string(digest, entry->headers.items[i]);
    for (size_t i = 0; i < entry->titles.count; i++) digest = sl_digest_combine_string(digest, entry->titles.items[i]);
    return sl_digest_combine_string(sl_digest_combine_string(digest, entry->file), entry->source);
}

sl_digest sl_compute_entry_digest(const sl_transform *transform, size_t entry_index) {
    return digest_entry((sl_digest){}, &transform->staging->entries[entry_index], transform->holds[entry_index]);
}

/* The table's own holds are part of its result, except that a lookup into the table has seen their rows. */
static bool is_entry_excluded(const sl_transform *transform, const sl_table *table, size_t entry_index) {
    const sl_hold *hold = transform->holds[entry_index];
    return hold && (transform->plans[table->index]->has_self_lookup || !sl_is_held_by(hold, table->label));
}

sl_digest sl_compute_cache_key(sl_transform *transform, const sl_table *table, sl_digest fingerprint) {
    const sl_column_indexes entries = sl_list_table_entries(transform, table, &transform->arena);
    for (size_t i = 0; i < entries.count; i++) {
        const sl_hold *hold = transform->holds[entries.items[i]];
        if (sl_is_held_by(hold, table->label))
            fingerprint = sl_digest_combine_string(sl_digest_combine(fingerprint, &i, sizeof i), hold->cause.message);
    }
    return fingerprint;
}

sl_digest sl_compute_table_fingerprint(sl_transform *transform, const sl_table *table) {
    sl_digest digest = sl_digest_combine(sl_compute_definition_digest(transform, table),
                                         &transform->pins[table->index].count, sizeof(size_t));
    const sl_column_indexes entries = sl_list_table_entries(transform, table, &transform->arena);
    for (size_t i = 0; i < entries.count; i++)
        digest = digest_entry(digest, &transform->staging->entries[entries.items[i]],
                              is_entry_excluded(transform, table, entries.items[i]));
    const sl_indexes all_entries = transform->schemas[table->index].entries;
    for (size_t i = 0; i < all_entries.count; i++) { /* one of these may be a part of a snapshot */
        const sl_manifest_entry *entry = &transform->staging->entries[all_entries.items[i]];
        const sl_source *source = sl_find_hold_note(entry) ? sl_find_table_source(table, entry) : nullptr;
        if (source && source->parts == SL_PARTS_YES) digest = digest_entry(digest, entry, true);
    }
    const sl_tables parents = sl_get_dependencies(transform->plans[table->index], &transform->arena);
    for (size_t i = 0; i < parents.count; i++) {
        const sl_table_result *parent = &transform->results[parents.items[i]->index];
        digest =
            combine_digests(combine_digests(digest, parent->with_old_rows.file.digest), parent->current.file.digest);
    }
    return digest;
}
