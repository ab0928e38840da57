#include "transform/scan/titles.h"

#include "transform/scan/finding_identity.h"
#include "transform/scan/unicode_nfc.h"

static sl_text unquote_line(const char *line, char delimiter, sl_arena *arena) {
    char *text = sl_arena_alloc_bytes(arena, strlen(line) + 1);
    size_t length = 0, trimmed_length = 0;
    bool is_quoted = false, is_cell_start = true;
    for (; *line; line++) {
        const bool is_escaped_quote = is_quoted && line[0] == '"' && line[1] == '"';
        if (*line == '"' && !is_escaped_quote && (is_quoted || is_cell_start)) {
            is_quoted = !is_quoted;
            is_cell_start = false;
            continue;
        }
        line += is_escaped_quote;
        text[length++] = *line;
        is_cell_start = !is_quoted && *line == delimiter;
        if (!is_cell_start && *line != ' ') trimmed_length = length;
    }
    return sl_make_text(text, trimmed_length);
}

static char get_delimiter(const sl_manifest_entry *entry) {
    return strcmp(entry->delimiter, "tab") == 0 ? '\t' : *entry->delimiter;
}

sl_names sl_clean_titles(const sl_manifest_entry *entry, sl_arena *arena) {
    sl_names titles = {};
    for (size_t i = 0; i < entry->titles.count; i++) {
        const char *line = entry->titles.items[i];
        const sl_text text =
            entry->delimiter ? unquote_line(line, get_delimiter(entry), arena) : sl_text_from_cstr(line);
        sl_names_add(&titles, sl_arena_strdup(arena, sl_normalize_nfc(sl_text_trim(text), arena)), arena);
    }
    return titles;
}

bool sl_warn_of_missing_titles(sl_scanner *scanner, sl_error *err) {
    const sl_cause cause = {.action = SL_WARNED,
                            .rule = "missing_title",
                            .message = "the file was staged without its title lines, so source_title() is NULL",
                            .fix = "Put the export in " SL_EXPORTS_DIRECTORY " again, and run stage."};
    for (size_t i = 0; scanner->plan->uses_source_title && i < scanner->input_count; i++) {
        const sl_input *input = &scanner->inputs[i];
        if (!sl_input_is_active(input) || !input->data.row_count || input->entry->are_titles_staged) continue;
        const sl_stored_finding finding = {.input_index = input->index,
                                           .sequence = UINT64_MAX,
                                           .rank = (uint32_t)scanner->plan->site_count,
                                           .cause_id = sl_causes_add(scanner->causes, cause),
                                           .value = sl_text_from_cstr(input->file),
                                           .key = SL_TEXT(""),
                                           .detail = SL_TEXT("")};
        if (!sl_report_file_finding(scanner, finding, err)) return false;
    }
    return true;
}
