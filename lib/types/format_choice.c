#include "types/format_choice.h"

#include "types/currency.h"

enum { MAX_CELLS_PER_DECIDING_CELL = 100, AMBIGUOUS_SCALE = 3 };

/* Cell counts by separator or order. Index 0 counts the ambiguous cells. */
typedef struct {
    uint64_t counts[SL_ORDER_COUNT];
} evidence;

static evidence get_evidence(const sl_format_stats *stats, bool is_date) {
    evidence result = {};
    if (is_date) memcpy(result.counts, stats->order_counts, sizeof stats->order_counts);
    else memcpy(result.counts, stats->separator_counts, sizeof stats->separator_counts);
    return result;
}

static uint64_t count_deciding_cells(const evidence *cells) {
    uint64_t count = 0;
    for (size_t value = 1; value < SL_ORDER_COUNT; value++) count += cells->counts[value];
    return count;
}

static bool is_significant(uint64_t count, uint64_t other_count) {
    return count * MAX_CELLS_PER_DECIDING_CELL >= other_count;
}

static sl_choice choose_by_evidence(const evidence *cells) {
    const uint64_t deciding_count = count_deciding_cells(cells);
    if (!deciding_count) return (sl_choice){.status = SL_CHOICE_NO_EVIDENCE};
    for (int32_t value = 1; value < SL_ORDER_COUNT; value++)
        if (cells->counts[value] == deciding_count)
            return is_significant(deciding_count, cells->counts[0]) ? (sl_choice){SL_CHOICE_DECIDED, value}
                                                                    : (sl_choice){.status = SL_CHOICE_WEAK_EVIDENCE};
    return (sl_choice){.status = SL_CHOICE_MIXED};
}

/* Cells too few to decide a column neither contradict nor confirm `setting`, so a setting resolves weak evidence. */
static sl_choice choose_by_setting(const evidence *cells, int32_t setting) {
    const uint64_t opposing_count = count_deciding_cells(cells) - cells->counts[setting];
    if (is_significant(opposing_count, cells->counts[0]) && !is_significant(cells->counts[setting], opposing_count))
        return (sl_choice){.status = SL_CHOICE_CONTRADICTED};
    return (sl_choice){SL_CHOICE_DECIDED, setting};
}

static bool is_separator_plausible(const sl_type *type, const sl_format_stats *column, int32_t separator) {
    const bool is_integer = type->id == SL_SMALLINT || type->id == SL_INTEGER || type->id == SL_BIGINT;
    const bool has_scale = type->id == SL_NUMERIC && type->size != SL_UNBOUNDED;
    const bool reads_fraction = column->ambiguous_number_separators & 1 << separator;
    const bool reads_thousands = column->ambiguous_number_separators & ~(1 << separator);
    if (reads_fraction && (is_integer || column->has_ambiguous_amount || (has_scale && type->scale < AMBIGUOUS_SCALE)))
        return false;
    return !(reads_thousands && has_scale && type->scale >= AMBIGUOUS_SCALE);
}

static sl_choice choose_value(const sl_type *type, const sl_format_stats *column, const sl_format_stats *file_columns,
                              size_t file_column_count, int32_t setting, bool is_date) {
    evidence cells = get_evidence(column, is_date);
    if (!cells.counts[0]) return (sl_choice){.status = SL_CHOICE_NOT_NEEDED};
    if (setting) return choose_by_setting(&cells, setting);
    const sl_choice own_choice = choose_by_evidence(&cells);
    if (own_choice.status == SL_CHOICE_DECIDED || own_choice.status == SL_CHOICE_MIXED) return own_choice;
    uint32_t undecided_separators = column->ambiguous_date_separators;
    bool has_other_evidence = false;
    for (size_t index = 0; index < file_column_count; index++) {
        const sl_format_stats *other = &file_columns[index];
        const evidence other_cells = get_evidence(other, is_date);
        if (other == column || !count_deciding_cells(&other_cells)) continue;
        has_other_evidence = true;
        if (is_date && !(other->deciding_date_separators & column->ambiguous_date_separators)) continue;
        undecided_separators &= ~(uint32_t)other->deciding_date_separators;
        for (size_t value = 0; value < SL_ORDER_COUNT; value++) cells.counts[value] += other_cells.counts[value];
    }
    if (!has_other_evidence) return own_choice;
    const sl_choice choice = choose_by_evidence(&cells);
    if (choice.status == SL_CHOICE_MIXED || choice.status == SL_CHOICE_WEAK_EVIDENCE) return choice;
    const bool is_plausible = is_date ? !undecided_separators && !(column->invalid_orders & 1 << choice.value)
                                      : is_separator_plausible(type, column, choice.value);
    return is_plausible ? choice : (sl_choice){.status = SL_CHOICE_IMPLAUSIBLE};
}

sl_format_choice sl_choose_format(const sl_type *type, const sl_format_stats *column,
                                  const sl_format_stats *file_columns, size_t file_column_count,
                                  sl_format_settings settings) {
    constexpr uint32_t ALL_ORDERS = 1 << SL_ORDER_DMY | 1 << SL_ORDER_MDY | 1 << SL_ORDER_YMD;
    sl_format_choice choice = {
        .separator = choose_value(sl_get_scalar_type(type), column, file_columns, file_column_count,
                                  (int32_t)settings.separator, false),
        .order = choose_value(type, column, file_columns, file_column_count, (int32_t)settings.order, true),
        .valid_orders = ALL_ORDERS & ~(uint32_t)column->invalid_orders};
    sl_find_different_currencies(column, choice.currencies);
    return choice;
}
