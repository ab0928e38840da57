/* type_inference.c: infers for each column a type that represents every value losslessly, with a rationale. */
#include "stage/init/inferred_project.h"
#include "stage/init/name_heuristics.h"
#include "types/currency.h"
#include "types/format_choice.h"

#define KIND(name) (1U << SL_KIND_##name)

#define NUMBER_KINDS (KIND(INTEGER) | KIND(INTEGER_AS_FLOAT) | KIND(DECIMAL))
#define DATETIME_KINDS (KIND(DATE) | KIND(TIMESTAMP) | KIND(TIMESTAMPTZ))
#define NULL_KINDS (KIND(BLANK) | KIND(NULL_WORD))

/* A column gets the type of the first rule that covers all its kinds. */
static const struct {
    sl_type_id type;
    uint32_t kinds;
    const char *noun;
} TYPE_RULES[] = {
    {SL_BIGINT, KIND(INTEGER), "whole number"},
    {SL_NUMERIC, NUMBER_KINDS, "number"},
    {SL_BOOLEAN, KIND(TRUE) | KIND(FALSE), "yes-or-no value"},
    {SL_DATE, KIND(DATE), "date"},
    {SL_TIMESTAMP, KIND(DATE) | KIND(TIMESTAMP), "zoneless time"},
    {SL_TIMESTAMPTZ, KIND(TIMESTAMPTZ), "zoned time"},
    {SL_TIME, KIND(TIME), "clock time"},
    {SL_UUID, KIND(UUID), "UUID"},
    {SL_JSON, KIND(JSON), "JSON document"},
};
enum { TYPE_RULE_COUNT = sizeof TYPE_RULES / sizeof *TYPE_RULES };

const char *sl_get_short_type_name(sl_type_id type) {
    if (type == SL_TIMESTAMP) return "timestamp";
    if (type == SL_TIMESTAMPTZ) return "timestamptz";
    return type == SL_TIME ? "time" : sl_types[type].name;
}

static uint64_t count_kinds(const sl_column_profile *profile, uint32_t kinds) {
    uint64_t count = 0;
    for (int kind = 0; kind < SL_KIND_COUNT; kind++) count += kinds >> kind & 1 ? profile->counts[kind] : 0;
    return count;
}

static bool is_mostly(const sl_column_profile *profile, uint32_t kinds) {
    return 3 * count_kinds(profile, kinds) >= 2 * count_kinds(profile, ~NULL_KINDS);
}

/* Returns file:line of the first value of the most frequent of `kinds`. Values are never quoted, since ddl.sql is
 * committed to version control. */
static const char *format_location(const sl_column_profile *profile, uint32_t kinds, sl_arena *arena) {
    int most_frequent = __builtin_ctz(kinds);
    for (int kind = most_frequent; kind < SL_KIND_COUNT; kind++)
        if (kinds >> kind & 1 && profile->counts[kind] > profile->counts[most_frequent]) most_frequent = kind;
    return sl_arena_printf(arena, "%s:%lld", profile->first[most_frequent].file,
                           (long long)profile->first[most_frequent].line);
}

/* Returns the rationale for a column that is text because no rule covers all its values. */
static const char *explain_mixed_kinds(const sl_column_profile *profile, sl_arena *arena) {
    const uint64_t value_count = count_kinds(profile, ~NULL_KINDS);
    if (profile->counts[SL_KIND_CODE] && !profile->counts[SL_KIND_OTHER])
        return sl_arena_printf(arena, "a number would change some of its digits, as at %s",
                               format_location(profile, KIND(CODE), arena));
    if (count_kinds(profile, DATETIME_KINDS) == value_count)
        return "times with and without a zone: set timezone in config/pipeline.ini, and make it timestamptz";
    for (size_t i = 0; i < TYPE_RULE_COUNT; i++) {
        const uint64_t valid_count = count_kinds(profile, TYPE_RULES[i].kinds);
        if (!is_mostly(profile, TYPE_RULES[i].kinds)) continue;
        return sl_arena_printf(arena, "%s would reject %llu of %llu values, as at %s",
                               sl_get_short_type_name(TYPE_RULES[i].type),
                               (unsigned long long)(value_count - valid_count), (unsigned long long)value_count,
                               format_location(profile, ~(TYPE_RULES[i].kinds | NULL_KINDS), arena));
    }
    return sl_arena_printf(arena, "%llu text%s", SL_PLURAL_ARGS(value_count));
}

static void override_type(sl_inferred_column *column, sl_type_id type, const char *reason, sl_arena *arena) {
    column->type = type;
    column->rationale = sl_arena_printf(arena, "%s, but %s", column->rationale, reason);
}

static bool is_code_list(const sl_column_profile *profile) {
    return profile->code_pair_count && profile->code_pair_count == profile->counts[SL_KIND_DECIMAL];
}

/* The name predicts what current values do not show: a future zip may start with 0, or a price have cents. */
static void apply_name_hints(sl_inferred_column *column, sl_arena *arena) {
    const sl_column_profile *profile = &column->profile;
    const bool is_integer = column->type == SL_BIGINT, is_number = is_integer || column->type == SL_NUMERIC;
    const bool is_id = column->hints & SL_HINT_ID;
    if (is_number && (column->hints & SL_HINT_CODE || (is_id && profile->counts[SL_KIND_DECIMAL])))
        override_type(column, SL_STRING, "by its name a code", arena);
    else if (is_number && is_code_list(profile))
        override_type(column, SL_STRING, "those with a comma look like lists of codes", arena);
    else if (is_number && sl_find_different_currencies(&profile->options.format_stats, (const char *[2]){}))
        override_type(column, SL_STRING, "in several currencies", arena);
    else if (column->type == SL_NUMERIC && is_id) override_type(column, SL_BIGINT, "all whole", arena);
    else if (is_integer && !is_id && column->hints & SL_HINT_DATE &&
             profile->compact_date_count == profile->counts[SL_KIND_INTEGER])
        override_type(column, SL_DATE, "each a date like 20240131", arena);
    else if (is_integer && column->hints & SL_HINT_MEASURE)
        override_type(column, SL_NUMERIC, "by its name it may get fractions", arena);
    else if (column->type == SL_DATE && is_id && !(column->hints & SL_HINT_DATE))
        override_type(column, SL_STRING, "by its name a code", arena);
}

static void infer_type(sl_inferred_column *column, sl_arena *arena) {
    const uint64_t value_count = count_kinds(&column->profile, ~NULL_KINDS);
    size_t rule = 0;
    while (rule < TYPE_RULE_COUNT && count_kinds(&column->profile, TYPE_RULES[rule].kinds) < value_count) rule++;
    if (value_count == 0 || rule == TYPE_RULE_COUNT) {
        column->type = SL_STRING;
        column->rationale = value_count ? explain_mixed_kinds(&column->profile, arena) : "no value yet";
        return;
    }
    column->type = TYPE_RULES[rule].type;
    column->rationale = sl_arena_printf(arena, "%llu %s%s", (unsigned long long)value_count, TYPE_RULES[rule].noun,
                                        value_count == 1 ? "" : "s");
    apply_name_hints(column, arena);
}

static bool has_date_type(const sl_inferred_column *column) {
    return column->type == SL_DATE || column->type == SL_TIMESTAMP || column->type == SL_TIMESTAMPTZ;
}

/* Returns the statistics that show the source's format, also for a column that is text because of a few values. */
static sl_format_stats get_format_evidence(const sl_inferred_column *column) {
    sl_format_stats stats = column->profile.options.format_stats;
    const bool is_code =
        column->type == SL_STRING && (column->hints & (SL_HINT_ID | SL_HINT_CODE) || is_code_list(&column->profile));
    if (is_code || !is_mostly(&column->profile, NUMBER_KINDS))
        memset(stats.separator_counts, 0, sizeof stats.separator_counts);
    if (is_code || !is_mostly(&column->profile, DATETIME_KINDS))
        memset(stats.order_counts, 0, sizeof stats.order_counts);
    return stats;
}

/* A setting decides every column, so it is drafted only if all deciding cells agree and no column is left undecided. */
static void infer_format_settings(sl_inferred_table *table, sl_arena *arena) {
    sl_format_stats *columns = sl_arena_alloc_array(arena, table->column_count, sizeof *columns);
    for (size_t i = 0; i < table->column_count; i++) {
        columns[i] = get_format_evidence(&table->columns[i]);
        sl_format_stats_add(&table->format_stats, &columns[i]);
    }
    sl_format_stats total = table->format_stats;
    total.separator_counts[SL_SEPARATOR_UNKNOWN] = total.order_counts[SL_ORDER_UNKNOWN] = 1; /* in a later export */
    const sl_type numeric = sl_make_type(SL_NUMERIC);
    const sl_format_choice common = sl_choose_format(&numeric, &total, nullptr, 0, (sl_format_settings){});
    table->source.decimal = (sl_decimal_separator)common.separator.value;
    table->source.dates = (sl_date_order)common.order.value;
    for (size_t i = 0; i < table->column_count; i++) {
        const sl_format_choice choice =
            sl_choose_format(&numeric, &columns[i], columns, table->column_count, (sl_format_settings){});
        if (choice.separator.status >= SL_CHOICE_NO_EVIDENCE) table->source.decimal = SL_SEPARATOR_UNKNOWN;
        if (choice.order.status >= SL_CHOICE_NO_EVIDENCE) table->source.dates = SL_ORDER_UNKNOWN;
    }
}

static void resolve_ambiguity(sl_inferred_table *table, sl_arena *arena) {
    infer_format_settings(table, arena);
    for (sl_inferred_column *column = table->columns; column < table->columns + table->column_count; column++) {
        const bool ambiguous_separator =
            column->type == SL_NUMERIC && column->profile.ambiguous_separator && !table->source.decimal;
        const bool ambiguous_order = has_date_type(column) && column->profile.ambiguous_order && !table->source.dates;
        if (!ambiguous_separator && !ambiguous_order) continue;
        override_type(column, SL_STRING,
                      sl_arena_printf(arena, "some read two ways: set %s in config/sources/%s.ini, and make it %s",
                                      ambiguous_separator ? "decimal" : "dates", table->source.name,
                                      sl_get_short_type_name(column->type)),
                      arena);
    }
}

bool sl_is_date_column(const sl_inferred_column *column) {
    return has_date_type(column) || (column->hints & SL_HINT_DATE && is_mostly(&column->profile, DATETIME_KINDS));
}

uint64_t sl_count_blanks(const sl_inferred_table *table, const sl_inferred_column *column) {
    return table->row_count - count_kinds(&column->profile, column->type == SL_STRING ? ~KIND(BLANK) : ~NULL_KINDS);
}

void sl_infer_column_types(sl_inferred_table *table, sl_arena *arena) {
    for (size_t i = 0; i < table->column_count; i++) infer_type(&table->columns[i], arena);
    resolve_ambiguity(table, arena);
    for (const sl_inferred_column *column = table->columns; column < table->columns + table->column_count; column++) {
        const bool is_orderable = has_date_type(column) || (column->type == SL_BIGINT && !(column->hints & SL_HINT_ID));
        const bool is_better = !table->latest || (has_date_type(column) && table->latest->type == SL_BIGINT);
        if (column->hints & SL_HINT_VERSION && is_orderable && is_better) table->latest = column;
    }
}
