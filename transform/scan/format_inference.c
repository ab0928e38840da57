#include "transform/scan/format_inference.h"

#include "transform/io/internal_csv.h"
#include "transform/scan/finding_identity.h"
#include "types/format_choice.h"

/* A choice is an sl_decimal_separator or an sl_date_order, and indexes `choices`. */
static const struct {
    const char *key, *noun, *choices[SL_ORDER_COUNT];
    int32_t count;
} AMBIGUITIES[] = {
    [SL_AMBIGUOUS_DECIMAL] = {"decimal", "number", {nullptr, "point", "comma"}, SL_SEPARATOR_COUNT},
    [SL_AMBIGUOUS_DATES] = {"dates", "date", {nullptr, "dmy", "mdy", "ymd"}, SL_ORDER_COUNT},
};

/* Element 0 is the number of ambiguous cells. */
static const uint64_t *get_counts(const sl_format_stats *stats, sl_ambiguity ambiguity) {
    return ambiguity == SL_AMBIGUOUS_DECIMAL ? stats->separator_counts
           : ambiguity == SL_AMBIGUOUS_DATES ? stats->order_counts
                                             : &stats->no_zone_count;
}

static int32_t get_configured_choice(const sl_input *input, sl_ambiguity ambiguity) {
    const sl_source *settings = input->settings;
    return ambiguity == SL_AMBIGUOUS_DECIMAL ? (int32_t)settings->decimal : (int32_t)settings->dates;
}

static int32_t get_assumed_choice(const sl_parse_options *options, sl_ambiguity ambiguity) {
    return ambiguity == SL_AMBIGUOUS_DECIMAL ? (int32_t)options->separator : (int32_t)options->order;
}

static void assume_choice(sl_parse_options *options, sl_ambiguity ambiguity, int32_t choice) {
    if (choice <= 0) return;
    if (ambiguity == SL_AMBIGUOUS_DECIMAL) options->separator = (sl_decimal_separator)choice;
    else options->order = (sl_date_order)choice;
}

static size_t count_format_stats(const sl_scanner *scanner, const sl_input *input) {
    return input->scan->stats.formats ? scanner->plan->site_count + input->scan->sibling_count : 0;
}

static sl_format_choice choose_format(const sl_scanner *scanner, const sl_input *input, size_t site) {
    const sl_source *settings = input->settings;
    const sl_format_stats *formats = input->scan->stats.formats;
    return sl_choose_format(&scanner->plan->sites[site].type, &formats[site], formats,
                            count_format_stats(scanner, input),
                            (sl_format_settings){.separator = settings->decimal, .order = settings->dates});
}

static sl_choice choose_reading(const sl_scanner *scanner, const sl_input *input, size_t site, sl_ambiguity ambiguity) {
    if (!*get_counts(&input->scan->stats.formats[site], ambiguity)) return (sl_choice){.status = SL_CHOICE_NOT_NEEDED};
    if (ambiguity == SL_AMBIGUOUS_TIMEZONE) return (sl_choice){.status = SL_CHOICE_NO_EVIDENCE};
    const sl_format_choice format = choose_format(scanner, input, site);
    return ambiguity == SL_AMBIGUOUS_DECIMAL ? format.separator : format.order;
}

static sl_format_stats sum_file_stats(const sl_scanner *scanner, const sl_input *input) {
    sl_format_stats sum = {};
    for (size_t i = 0; i < count_format_stats(scanner, input); i++)
        sl_format_stats_add(&sum, &input->scan->stats.formats[i]);
    return sum;
}

static int32_t find_unanimous_choice(const sl_format_stats *stats, sl_ambiguity ambiguity) {
    return sl_find_unanimous_choice(get_counts(stats, ambiguity), AMBIGUITIES[ambiguity].count);
}

/* Keeps the statistics of the plan's own sites, if there are any yet. */
static void allocate_format_stats(sl_scanner *scanner, sl_input_scan *scan) {
    const size_t site_count = scanner->plan->site_count;
    sl_format_stats *formats = sl_arena_alloc(&scanner->arena, site_count + scan->sibling_count, sizeof *formats);
    if (scan->stats.formats) memcpy(formats, scan->stats.formats, site_count * sizeof *formats);
    if (scan->sibling_count) memcpy(formats + site_count, scan->sibling_stats, scan->sibling_count * sizeof *formats);
    scan->stats.formats = formats;
}

void sl_init_format_stats(sl_scanner *scanner, const sl_input *input, const sl_input *previous) {
    sl_input_scan *scan = input->scan;
    const size_t site_count = scanner->plan->site_count;
    allocate_format_stats(scanner, scan);
    scan->stats.first_ambiguous = sl_arena_alloc(&scanner->arena, site_count, sizeof *scan->stats.first_ambiguous);
    if (scan->parse_options) return;
    const sl_manifest_entry *entry = input->entry;
    sl_parse_options assumed = {.separator = SL_SEPARATOR_POINT, .order = SL_ORDER_DMY, .zone = input->settings->zone};
    if (entry && entry->is_workbook) assumed.date_system = entry->date1904 ? SL_DATE_SYSTEM_1904 : SL_DATE_SYSTEM_1900;
    const sl_format_stats previous_stats = previous ? sum_file_stats(scanner, previous) : (sl_format_stats){};
    for (sl_ambiguity ambiguity = SL_AMBIGUOUS_DECIMAL; ambiguity <= SL_AMBIGUOUS_DATES; ambiguity++) {
        assume_choice(&assumed, ambiguity, find_unanimous_choice(&previous_stats, ambiguity));
        assume_choice(&assumed, ambiguity, get_configured_choice(input, ambiguity));
    }
    scan->parse_options = sl_arena_alloc_array(&scanner->arena, site_count, sizeof *scan->parse_options);
    for (size_t site = 0; site < site_count; site++) scan->parse_options[site] = assumed;
}

/* The example has no value where an expression computed the text. */
static sl_example find_example(sl_batch *batch, size_t site_index, sl_ambiguity ambiguity) {
    const sl_parse_site *site = &batch->plan->sites[site_index];
    for (size_t row = 0; site->input_column >= 0 && row < batch->row_count; row++) {
        const sl_vector cells = batch->slots[batch->plan->input_columns[site->input_column].cell];
        if (cells.states[row] != SL_PRESENT) continue;
        sl_parse_options options = batch->input->scan->parse_options[site_index];
        const sl_text cell = cells.values[row].text;
        sl_value unused;
        sl_value_parse_cell(&site->type, cell, &options, &batch->arena, &unused);
        if (*get_counts(&options.format_stats, ambiguity))
            return (sl_example){sl_make_text(sl_arena_strdup(&batch->scanner->arena, cell), cell.len),
                                batch->lines[row], batch->sequence};
    }
    return (sl_example){SL_TEXT(""), 0, batch->sequence};
}

void sl_merge_format_stats(sl_batch *batch) {
    const sl_scan_stats *stats = &batch->input->scan->stats;
    for (size_t site = 0; site < batch->plan->site_count; site++) {
        sl_format_stats *batch_stats = &batch->parse_options[site].format_stats;
        for (sl_ambiguity ambiguity = 0; ambiguity < SL_AMBIGUITY_COUNT; ambiguity++) {
            sl_example *first = &stats->first_ambiguous[site][ambiguity];
            const bool is_first = !*get_counts(&stats->formats[site], ambiguity) || batch->sequence < first->sequence;
            if (*get_counts(batch_stats, ambiguity) && is_first) *first = find_example(batch, site, ambiguity);
        }
        sl_format_stats_add(&stats->formats[site], batch_stats);
        *batch_stats = (sl_format_stats){};
    }
}

bool sl_has_format_mismatch(const sl_scanner *scanner, const sl_input *input) {
    for (size_t site = 0; site < scanner->plan->site_count; site++)
        for (sl_ambiguity ambiguity = SL_AMBIGUOUS_DECIMAL; ambiguity <= SL_AMBIGUOUS_DATES; ambiguity++) {
            const sl_choice choice = choose_reading(scanner, input, site, ambiguity);
            if (choice.status == SL_CHOICE_DECIDED &&
                choice.value != get_assumed_choice(&input->scan->parse_options[site], ambiguity))
                return true;
        }
    return false;
}

void sl_update_parse_options(const sl_scanner *scanner, const sl_input *input) {
    const sl_format_stats file = sum_file_stats(scanner, input);
    for (size_t site = 0; site < scanner->plan->site_count; site++)
        for (sl_ambiguity ambiguity = SL_AMBIGUOUS_DECIMAL; ambiguity <= SL_AMBIGUOUS_DATES; ambiguity++) {
            /* The first is only a better assumption, for a column whose ambiguous cells are still to come. */
            if (!get_configured_choice(input, ambiguity))
                assume_choice(&input->scan->parse_options[site], ambiguity, find_unanimous_choice(&file, ambiguity));
            assume_choice(&input->scan->parse_options[site], ambiguity,
                          choose_reading(scanner, input, site, ambiguity).value);
        }
}

typedef struct {
    size_t header_index;
    const sl_type *type;
} sibling_column;

typedef struct {
    const sl_input *input;
    sibling_column *columns; /* parallel to the input's sibling_stats */
    size_t column_count;
} sibling_scan;

static bool collect_from_batch(void *context, size_t, const sl_splitter *batch, size_t row_count, sl_arena *arena,
                               sl_error *) {
    const sibling_scan *s = context;
    const sl_vector cells = sl_vector_new(arena, row_count), values = sl_vector_new(arena, row_count);
    for (size_t i = 0; i < s->column_count; i++) {
        sl_splitter_get_column(batch, s->columns[i].header_index + 1, sl_get_unquoted_flags(s->input), arena, cells);
        for (size_t row = 0; row < row_count; row++) {
            cells.values[row].text = sl_text_trim(cells.values[row].text);
            cells.states[row] = cells.values[row].text.len ? SL_PRESENT : SL_NULL;
        }
        sl_parse_options options = {.separator = SL_SEPARATOR_POINT, .order = SL_ORDER_DMY};
        sl_column_parse_cells(s->columns[i].type, cells, row_count, &options, arena, values);
        sl_format_stats_add(&s->input->scan->sibling_stats[i], &options.format_stats);
    }
    return true;
}

/* Flags the headers that `plan` parses. Unless `s` is NULL, adds those that were not flagged yet to it. */
static void flag_parsed_headers(sl_scanner *scanner, const sl_input *input, const sl_plan *plan, bool *is_parsed,
                                sibling_scan *s) {
    for (size_t i = 0; i < plan->site_count; i++) {
        const sl_parse_site *site = &plan->sites[i];
        const int32_t index =
            site->input_column < 0 ? -1 : sl_source_find_column(input->source, input->headers, site->column);
        if (index < 0 || is_parsed[index]) continue;
        is_parsed[index] = true;
        if (s)
            *SL_ARENA_APPEND(&scanner->arena, s->columns, s->column_count) =
                (sibling_column){.header_index = (size_t)index, .type = &site->type};
    }
}

bool sl_collect_sibling_format_stats(sl_scanner *scanner, const sl_input *input, sl_error *err) {
    bool is_needed = false;
    for (size_t site = 0; site < scanner->plan->site_count; site++)
        for (sl_ambiguity ambiguity = SL_AMBIGUOUS_DECIMAL; ambiguity <= SL_AMBIGUOUS_DATES; ambiguity++)
            is_needed |= choose_reading(scanner, input, site, ambiguity).status >= SL_CHOICE_NO_EVIDENCE;
    if (!is_needed || !input->entry || input->scan->sibling_stats) return true;
    sibling_scan s = {.input = input};
    bool *is_parsed = sl_arena_alloc(&scanner->arena, input->headers.count, sizeof *is_parsed);
    flag_parsed_headers(scanner, input, scanner->plan, is_parsed, nullptr);
    const sl_tables readers = sl_project_find_source(scanner->project, input->entry->source)->tables;
    for (size_t i = 0; i < readers.count; i++)
        flag_parsed_headers(scanner, input, scanner->all_plans[readers.items[i]->index], is_parsed, &s);
    input->scan->sibling_stats = sl_arena_alloc(&scanner->arena, s.column_count, sizeof(sl_format_stats));
    input->scan->sibling_count = s.column_count;
    const bool ok = !s.column_count ||
                    sl_read_staged_file(&input->data, input->headers.count + 1,
                                        (sl_csv_consumer){.context = &s, .process_batch = collect_from_batch}, err);
    allocate_format_stats(scanner, input->scan);
    return ok;
}

static const char *explain_status(sl_scanner *scanner, const sl_input *input, sl_ambiguity ambiguity,
                                  sl_choice_status status) {
    sl_arena *arena = &scanner->arena;
    const char *noun = AMBIGUITIES[ambiguity].noun;
    switch (status) {
    case SL_CHOICE_CONTRADICTED:
        return sl_arena_printf(arena, "the column's other %ss contradict \"%s = %s\"", noun, AMBIGUITIES[ambiguity].key,
                               AMBIGUITIES[ambiguity].choices[get_configured_choice(input, ambiguity)]);
    case SL_CHOICE_MIXED: return sl_arena_printf(arena, "the file's other %ss disagree", noun);
    case SL_CHOICE_WEAK_EVIDENCE: return sl_arena_printf(arena, "too few other %ss show which is meant", noun);
    case SL_CHOICE_IMPLAUSIBLE:
        return sl_arena_printf(arena, "the %ss of the other columns may be written differently", noun);
    default: return sl_arena_printf(arena, "no other %s in the file shows which is meant", noun);
    }
}

/* Shows each setting that reads the column, with what it makes of the example. */
static const char *list_settings(sl_scanner *scanner, const sl_input *input, size_t site, sl_ambiguity ambiguity,
                                 sl_text example) {
    sl_arena *arena = &scanner->arena;
    const sl_type *type = &scanner->plan->sites[site].type;
    const uint32_t valid_orders = choose_format(scanner, input, site).valid_orders;
    sl_names settings = {};
    for (int32_t choice = 1; choice < AMBIGUITIES[ambiguity].count; choice++) {
        if (ambiguity == SL_AMBIGUOUS_DATES && valid_orders && !(valid_orders >> choice & 1)) continue;
        sl_parse_options options = input->scan->parse_options[site];
        sl_value value;
        assume_choice(&options, ambiguity, choice);
        const bool is_parsed = example.len && sl_value_parse_cell(type, example, &options, arena, &value) == SL_PRESENT;
        sl_names_add(
            &settings,
            sl_arena_printf(arena, "\"%s = %s\"%s", AMBIGUITIES[ambiguity].key, AMBIGUITIES[ambiguity].choices[choice],
                            is_parsed ? sl_arena_printf(arena, " (for %s)", sl_value_to_text(type, &value, arena).data)
                                      : ""),
            arena);
    }
    return sl_names_join(settings, " or ", arena);
}

static void hold_for_ambiguity(sl_scanner *scanner, const sl_input *input, size_t site, sl_ambiguity ambiguity,
                               sl_choice_status status) {
    sl_arena *arena = &scanner->arena;
    const sl_example example = input->scan->stats.first_ambiguous[site][ambiguity];
    const char *value = example.value.len ? sl_arena_printf(arena, "\"%.*s\"", SL_TEXT_ARGS(example.value)) : "a value";
    const char *file = input->settings->file;
    sl_cause cause = {.rule = "ambiguous", .column = scanner->plan->sites[site].column};
    if (ambiguity == SL_AMBIGUOUS_TIMEZONE) {
        cause.message = sl_arena_printf(arena, "%s has no offset, and the project sets no timezone", value);
        cause.fix = sl_arena_printf(arena,
                                    "Add \"timezone = AREA/CITY\" under [pipeline] in " SL_PIPELINE_FILE
                                    ", with the zone of the export's times, such as Europe/Lisbon. For one source "
                                    "alone, add it under [source] in %s.",
                                    strcmp(file, SL_PIPELINE_FILE) == 0 ? SL_SOURCES_DIRECTORY "/NAME.ini" : file);
    } else {
        cause.message = sl_arena_printf(arena, "%s can be read in more than one way, and %s", value,
                                        explain_status(scanner, input, ambiguity, status));
        cause.fix = get_configured_choice(input, ambiguity)
                        ? sl_arena_printf(arena,
                                          "Change or remove \"%s\" in %s or " SL_PIPELINE_FILE
                                          ", or export the file as the others are.",
                                          AMBIGUITIES[ambiguity].key, file)
                        : sl_arena_printf(arena, "Add %s under [%s] in %s.",
                                          list_settings(scanner, input, site, ambiguity, example.value),
                                          strcmp(file, SL_PIPELINE_FILE) == 0 ? "pipeline" : "source", file);
    }
    sl_hold_input(scanner, input, cause, example);
}

void sl_hold_if_ambiguous(sl_scanner *scanner, const sl_input *input) {
    for (size_t site = 0; site < scanner->plan->site_count; site++)
        for (sl_ambiguity ambiguity = 0; ambiguity < SL_AMBIGUITY_COUNT; ambiguity++) {
            sl_choice choice = choose_reading(scanner, input, site, ambiguity);
            /* Every attempt has contradicted the format that it assumed. */
            if (choice.status == SL_CHOICE_DECIDED && input->scan->attempt == SL_MAX_SCAN_ATTEMPT &&
                choice.value != get_assumed_choice(&input->scan->parse_options[site], ambiguity))
                choice.status = SL_CHOICE_MIXED;
            if (choice.status < SL_CHOICE_NO_EVIDENCE) continue;
            hold_for_ambiguity(scanner, input, site, ambiguity, choice.status);
            return;
        }
}

const char *sl_get_detected_format(const sl_scanner *scanner, const sl_input *input, sl_ambiguity ambiguity) {
    const sl_format_stats file = sum_file_stats(scanner, input);
    const int32_t shown = find_unanimous_choice(&file, ambiguity),
                  setting = *get_counts(&file, ambiguity) ? get_configured_choice(input, ambiguity) : 0;
    if (shown == SL_MIXED_CHOICE || (shown && setting && shown != setting)) return "mixed";
    return AMBIGUITIES[ambiguity].choices[shown ? shown : setting];
}

bool sl_warn_of_currencies(sl_scanner *scanner, sl_error *err) {
    for (size_t i = 0; i < scanner->input_count; i++)
        for (size_t site = 0; sl_input_is_active(&scanner->inputs[i]) && site < scanner->plan->site_count; site++) {
            const sl_format_choice format = choose_format(scanner, &scanner->inputs[i], site);
            if (!format.currencies[0]) continue;
            const sl_cause cause = {.action = SL_WARNED,
                                    .rule = "currency",
                                    .column = scanner->plan->sites[site].column,
                                    .message = "the column has amounts in several currencies, and none is converted",
                                    .fix = "Keep each row's currency in a column of its own, and sum by it."};
            const char *value = sl_arena_printf(&scanner->arena, "%s, %s", format.currencies[0], format.currencies[1]);
            const sl_stored_finding finding = {.input_index = (uint32_t)i,
                                               .sequence = UINT64_MAX,
                                               .rank = (uint32_t)site,
                                               .cause_id = sl_causes_add(scanner->causes, cause),
                                               .value = sl_text_from_cstr(value),
                                               .key = SL_TEXT(""),
                                               .detail = SL_TEXT("")};
            if (!sl_report_file_finding(scanner, finding, err)) return false;
        }
    return true;
}
