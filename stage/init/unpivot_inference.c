/* unpivot_inference.c: replaces a table's columns for months or years by the two columns of `unpivot_into`. */
#include "base/memory.h"
#include "stage/init/inferred_project.h"
#include "stage/init/name_heuristics.h"
#include "types/locale_words.h"

enum { MIN_PERIOD_COUNT = 3, MIN_YEAR = 1900, MAX_YEAR = 2099, MONTH_COUNT = 12 };

typedef enum { NO_PERIOD, YEAR, MONTH } period_kind;

/* Recognizes 2024, Jan, Jan 2024, Jan-24, 2024-01, 01/2024, and the first day of a month as a workbook stores it. */
static period_kind classify_header(const char *header, sl_arena *arena) {
    const sl_names words = sl_split_name(sl_text_from_cstr(header), arena);
    size_t year_count = 0, name_count = 0, number_count = 0;
    long first_number = 0, last_number = 0;
    for (size_t i = 0; i < words.count; i++) {
        char *end = nullptr;
        const long number = strtol(words.items[i], &end, 10);
        if (*end && !sl_get_word_month(sl_find_locale_word(sl_text_from_cstr(words.items[i]), &sl_date_words)))
            return NO_PERIOD;
        if (*end) name_count++;
        else if (number >= MIN_YEAR && number <= MAX_YEAR) year_count++;
        else if (end - words.items[i] > 2) return NO_PERIOD;
        else if (number_count++) last_number = number;
        else first_number = number;
    }
    if (name_count) return name_count == 1 && words.count <= 2 ? MONTH : NO_PERIOD;
    if (year_count != 1 || number_count > 2) return NO_PERIOD;
    if (!number_count) return YEAR;
    return first_number >= 1 && first_number <= MONTH_COUNT && (number_count == 1 || last_number == 1) ? MONTH
                                                                                                       : NO_PERIOD;
}

static period_kind classify_column(const sl_inferred_table *table, size_t index, sl_arena *arena) {
    return classify_header(table->source.aliases[index].headers.items[0], arena);
}

static bool is_parent(const sl_inferred_project *project, const sl_inferred_table *table) {
    for (size_t t = 0; t < project->table_count; t++)
        for (size_t i = 0; i < project->tables[t].foreign_key_count; i++)
            if (project->tables[t].foreign_keys[i].parent == table) return true;
    return false;
}

/* Returns the kind of the table's period columns; NO_PERIOD if they are few, of both kinds, or not all numbers. */
static period_kind classify_table(const sl_inferred_table *table, sl_arena *arena) {
    period_kind common_kind = NO_PERIOD;
    size_t count = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const sl_inferred_column *column = &table->columns[i];
        const period_kind kind = classify_column(table, i, arena);
        if (!kind) continue;
        const uint64_t *counts = column->profile.counts;
        uint64_t value_count = 0;
        for (int value_kind = SL_KIND_INTEGER; value_kind < SL_KIND_COUNT; value_kind++)
            value_count += counts[value_kind];
        if ((count++ && kind != common_kind) ||
            (value_count && column->type != SL_BIGINT && column->type != SL_NUMERIC))
            return NO_PERIOD;
        common_kind = kind;
    }
    return count >= MIN_PERIOD_COUNT ? common_kind : NO_PERIOD;
}

/* Returns, by old index, the new index of each column, or SIZE_MAX for a removed one. */
static size_t *remove_period_columns(sl_inferred_table *table, sl_arena *arena) {
    size_t *new_indexes = sl_arena_alloc_array(arena, table->column_count, sizeof *new_indexes), count = 0;
    const sl_inferred_column *latest = table->latest;
    table->latest = nullptr;
    for (size_t i = 0; i < table->column_count; i++) {
        new_indexes[i] = classify_column(table, i, arena) ? SIZE_MAX : count++;
        if (new_indexes[i] == SIZE_MAX) {
            /* Files with different periods do not replace each other, whatever their keys suggest. */
            if (table->columns[i].file_count < table->file_count)
                table->mode = table->parts = table->replace_by = (sl_inferred_setting){};
            continue;
        }
        if (latest == &table->columns[i]) table->latest = &table->columns[count - 1];
        table->columns[count - 1] = table->columns[i];
        table->source.aliases[count - 1] = table->source.aliases[i];
    }
    table->column_count = table->source.alias_count = count;
    return new_indexes;
}

static void update_keys(sl_inferred_table *table, const size_t *new_indexes, sl_arena *arena) {
    sl_inferred_key *key = &table->key;
    for (size_t i = 0; i < key->count; i++)
        if ((key->column_indexes[i] = new_indexes[key->column_indexes[i]]) == SIZE_MAX) *key = (sl_inferred_key){};
    if (key->count) {
        key->column_indexes[key->count++] = table->column_count;
        key->rationale = sl_arena_printf(arena, "before unpivot, %s", key->rationale);
    }
    size_t count = 0;
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        sl_inferred_foreign_key foreign_key = table->foreign_keys[i];
        foreign_key.column_index = new_indexes[foreign_key.column_index];
        if (foreign_key.column_index != SIZE_MAX) table->foreign_keys[count++] = foreign_key;
    }
    table->foreign_key_count = count;
}

/* The removed columns left room for it. */
static const char *add_column(sl_inferred_table *table, const char *word, sl_type_id type, const char *rationale,
                              sl_arena *arena) {
    sl_inferred_column *column = &table->columns[table->column_count++];
    *column = (sl_inferred_column){.name = sl_make_unique_name((sl_names){&word, 1}, table->source.known_names, arena),
                                   .file_count = table->file_count,
                                   .type = type,
                                   .rationale = rationale};
    return column->name;
}

void sl_infer_unpivot(sl_inferred_project *project, sl_inferred_table *table) {
    sl_arena *arena = &project->arena;
    const period_kind kind = classify_table(table, arena);
    if (!kind || is_parent(project, table)) return;
    const char *noun = kind == YEAR ? "year" : "month";
    const size_t wide_count = table->column_count;
    update_keys(table, remove_period_columns(table, arena), arena);
    table->unpivot.rationale = sl_arena_printf(
        arena, "%zu headers are %ss, so each of their cells is a row. * is every header that no column uses.",
        wide_count - table->column_count, noun);
    const char *header_column =
        add_column(table, noun, kind == YEAR ? SL_INTEGER : SL_STRING, "the header of each unpivoted cell", arena);
    const char *value_column = add_column(table, "value", SL_NUMERIC, "the unpivoted cell", arena);
    table->unpivot.line = sl_arena_printf(arena, "unpivot = *\nunpivot_into = %s | %s", header_column, value_column);
}
