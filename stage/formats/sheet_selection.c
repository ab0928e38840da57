#include "stage/formats/sheet_selection.h"

/* The header search covers the first SAMPLE_ROW_COUNT non-empty rows of each sheet. */
enum { SAMPLE_ROW_COUNT = 20, MAX_HEADER_LENGTH = 256, MAX_LISTED_SHEETS = 12 };

/* Statistics of a sheet's first rows. */
typedef struct {
    bool has_data;
    size_t known_count; /* maximum number of the source's column names in one row */
} sheet_sample;

static bool sample_sheet(const sl_sheet_list *list, const sl_format_input *input, size_t index, sheet_sample *sample,
                         sl_error *err) {
    sl_row_source rows;
    if (!list->start_sheet(list->context, index, &rows, err)) return false;
    bool has_row = false;
    for (size_t row_count = 0; row_count < SAMPLE_ROW_COUNT;) {
        sl_row row;
        if (!sl_read_row_serially(&rows, &row, &has_row, err)) return false;
        if (!has_row) break;
        size_t known_count = 0, filled_count = 0;
        for (size_t i = 0; i < row.cell_count; i++) {
            filled_count += row.error || sl_text_trim(row.cells[i]).len > 0;
            known_count += !row.error && row.cells[i].len <= MAX_HEADER_LENGTH &&
                           sl_is_known_name(input->options.known_names, row.cells[i]);
        }
        row_count += filled_count > 0;
        sample->has_data |= filled_count > 0;
        sample->known_count = SL_MAX(sample->known_count, known_count);
    }
    return true;
}

/* Returns the quoted names of the non-empty sheets, except `excluded_index`. */
static const char *list_nonempty_sheets(const sl_sheet_list *list, const sl_format_input *input,
                                        const sheet_sample *samples, size_t excluded_index, size_t *count) {
    sl_names names = {};
    *count = 0;
    for (size_t i = 0; i < list->sheet_count; i++) {
        const sl_sheet_info *sheet = &list->sheets[i];
        if (i == excluded_index || !samples[i].has_data || ++*count > MAX_LISTED_SHEETS) continue;
        sl_names_add(&names,
                     sl_arena_printf(input->arena, "\"%s\"%s", sheet->name,
                                     sheet->hidden ? sl_arena_printf(input->arena, " (%s)", list->hidden_label) : ""),
                     input->arena);
    }
    if (*count > MAX_LISTED_SHEETS)
        sl_names_add(&names, sl_arena_printf(input->arena, "and %zu more", *count - MAX_LISTED_SHEETS), input->arena);
    return sl_names_join(names, ", ", input->arena);
}

/* Selects the first non-empty sheet with the highest known_count, among the visible ones if there are any. Returns
 * false if the choice is ambiguous: another sheet has at least half that count, or both have 0. */
static bool select_best_match(const sl_sheet_list *list, size_t *selected_index, const sheet_sample *samples) {
    const sl_sheet_info *sheets = list->sheets;
    const size_t count = list->sheet_count;
    bool any_visible = false, selected = false, unambiguous = true;
    for (size_t i = 0; i < count; i++) any_visible |= samples[i].has_data && !sheets[i].hidden;
    for (size_t i = 0; i < count; i++) {
        if (!samples[i].has_data || (sheets[i].hidden && any_visible)) continue;
        if (!selected || samples[i].known_count > samples[*selected_index].known_count ||
            (samples[i].known_count == samples[*selected_index].known_count &&
             sheets[i].size > sheets[*selected_index].size))
            *selected_index = i;
        selected = true;
    }
    for (size_t i = 0; i < count; i++)
        if (i != *selected_index && samples[i].has_data && !(sheets[i].hidden && any_visible))
            unambiguous &= 2 * samples[i].known_count < samples[*selected_index].known_count;
    return unambiguous;
}

static bool select_sheet_by_content(const sl_sheet_list *list, const sl_format_input *input, size_t *selected_index,
                                    sl_error *err) {
    sheet_sample *samples = sl_arena_alloc(input->arena, list->sheet_count, sizeof *samples);
    for (size_t i = 0; i < list->sheet_count; i++)
        if (!sample_sheet(list, input, i, &samples[i], err)) return false;
    for (size_t i = 0; input->options.sheet_names && i < list->sheet_count; i++)
        if (samples[i].has_data && !list->sheets[i].hidden)
            sl_names_add(input->options.sheet_names, list->sheets[i].name, input->arena);
    const bool resolved = select_best_match(list, selected_index, samples) || input->options.known_names.count == 0;
    const char *name = list->sheets[*selected_index].name;
    size_t count = 0;
    const char *others = list_nonempty_sheets(list, input, samples, resolved ? *selected_index : SIZE_MAX, &count);
    if (!resolved) {
        sl_error_set(err, SL_BAD_DATA, "the %s has %zu filled %ss, and nothing says which to read: %s",
                     list->document_noun, count, list->sheet_noun, others);
        return sl_fail_hint(
            err,
            "Add `sheet = %s` under [source] in the source's config. To load several sheets, give each a "
            "source of its own.",
            name);
    }
    if (count > 0)
        sl_add_format_warning(
            input, others,
            sl_arena_printf(input->arena, "only the %s \"%s\" was read, not %s", list->sheet_noun, name, others),
            sl_arena_printf(input->arena,
                            "If that is right, add `sheet = %s` under [source] in the source's config. To "
                            "load another sheet, give it a source of its own.",
                            name),
            0);
    return true;
}

static bool select_sheet_by_setting(const sl_sheet_list *list, const sl_format_input *input, size_t *selected_index,
                                    const char *setting, sl_error *err) {
    sl_names names = {};
    for (size_t i = 0; i < list->sheet_count; i++) sl_names_add(&names, list->sheets[i].name, input->arena);
    const int32_t index = sl_name_find(names, setting);
    uint32_t number = 0;
    if (index >= 0) number = (uint32_t)index + 1;
    else if (index == SL_NAME_NOT_FOUND) sl_parse_index(sl_text_from_cstr(setting), &number);
    *selected_index = (size_t)number - 1;
    if (number >= 1 && number <= names.count) return true;
    sl_error_set(err, SL_BAD_DATA, "the %s has no %s named exactly \"%s\"; its %ss are: %s", list->document_noun,
                 list->sheet_noun, setting, list->sheet_noun, sl_names_join(names, ", ", input->arena));
    return sl_fail_hint(err, "Did you mean `sheet = %s`?", sl_name_find_nearest(names, setting));
}

bool sl_select_sheet(const sl_sheet_list *list, const sl_format_input *input, size_t *index, sl_error *err) {
    *index = 0;
    const bool ok = input->options.sheet ? select_sheet_by_setting(list, input, index, input->options.sheet, err)
                                         : list->sheet_count == 1 || select_sheet_by_content(list, input, index, err);
    if (ok) input->metadata->sheet = list->sheets[*index].name;
    return ok;
}
