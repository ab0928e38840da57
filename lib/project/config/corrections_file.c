/* corrections_file.c: reads config/corrections.csv. transform validates the columns, since it knows all their names. */
#include <inttypes.h>

#include "base/csv_quote.h"
#include "base/memory.h"
#include "delimited/record_parser.h"
#include "project/config/config.h"
#include "project/text_file.h"

enum { ACTION, TABLE, COLUMN, VALUE, KEY, REPLACEMENT, NOTE, FIELD_COUNT };
enum { MAX_FILE_MIB = 256 };

static const char *const FIELD_NAMES[FIELD_COUNT] = {"action", "table",       "column", "value",
                                                     "key",    "replacement", "note"};

typedef struct {
    sl_project *project;
    sl_record_parser *parser;
    int32_t cell_indexes[FIELD_COUNT]; /* negative for a field that the header lacks */
    size_t header_width;
} corrections_reader;

/* Skips blank rows, and the `sep=;` line that tells a spreadsheet the delimiter. */
static sl_record_result read_record(const corrections_reader *r, sl_raw_record *record) {
    sl_record_result result = SL_RECORD_NONE;
    do result = sl_record_parser_next(r->parser, record);
    while (result == SL_RECORD_FOUND &&
           (!sl_get_used_width(record) || (record->line == 1 && sl_text_has_prefix(record->source, SL_TEXT("sep=")))));
    return result;
}

/* Leaves the parser after the header, with the first delimiter that gives it an `action` column. */
static bool read_header(corrections_reader *r, const sl_buffer *text, sl_error *err) {
    sl_arena *arena = &r->project->arena;
    sl_raw_record record = {};
    sl_names headers = {};
    for (const char *delimiter = ",;\t|"; *delimiter && sl_name_find(headers, "action") < 0; delimiter++) {
        sl_record_parser_start(r->parser, (sl_dialect){.delimiter = *delimiter}, text, 1, true);
        const sl_record_result result = read_record(r, &record);
        if (result == SL_RECORD_NONE) return true;
        headers = (sl_names){};
        r->header_width = result == SL_RECORD_FOUND ? sl_get_used_width(&record) : 0;
        for (size_t i = 0; i < r->header_width; i++)
            sl_names_add(&headers, sl_arena_strdup(arena, record.cells[i]), arena);
    }
    for (size_t field = 0; field < FIELD_COUNT; field++) {
        const int32_t index = r->cell_indexes[field] = sl_name_find(headers, FIELD_NAMES[field]);
        if (index < 0 && field != NOTE)
            return sl_fail_setup(err, SL_CORRECTIONS_FILE, record.line, "the header needs one column \"%s\"",
                                 FIELD_NAMES[field]) ||
                   sl_fail_hint(err, "The first line is: %s", sl_names_join(SL_NAMES(FIELD_NAMES), ",", arena));
    }
    return true;
}

static const char *get_field(const corrections_reader *r, const sl_raw_record *record, size_t field) {
    const int32_t index = r->cell_indexes[field];
    if (index < 0 || (size_t)index >= record->cell_count) return "";
    sl_text cell = field <= COLUMN ? sl_text_trim(record->cells[index]) : record->cells[index];
    if (cell.len && cell.data[0] == '\'' && sl_needs_formula_escape(cell))
        cell = sl_make_text(cell.data + 1, cell.len - 1);
    return sl_arena_strdup(&r->project->arena, cell);
}

static bool parse_correction(const corrections_reader *r, const sl_raw_record *record, sl_correction *out,
                             sl_error *err) {
    static const char *const actions[] = {[SL_CORRECTION_REPLACE] = "replace", [SL_CORRECTION_ACCEPT] = "accept"};
    sl_project *project = r->project;
    if (record->error) return sl_fail(err, SL_BAD_SETUP, "%s", record->error);
    if (sl_get_used_width(record) > r->header_width)
        return sl_fail(err, SL_BAD_SETUP, "the row has more cells than the header") ||
               sl_fail_hint(err, "Put double quotes around a cell that contains the delimiter.");
    const char *action = get_field(r, record, ACTION), *table = get_field(r, record, TABLE);
    const int32_t action_index = sl_name_find(SL_NAMES(actions), action);
    if (action_index < 0)
        return sl_fail(err, SL_BAD_SETUP, "action \"%s\" is neither replace nor accept", action) ||
               sl_hint_nearest(err, SL_NAMES(actions), action);
    *out = (sl_correction){.action = (sl_correction_action)action_index,
                           .table = sl_project_find_table(project, table),
                           .column = get_field(r, record, COLUMN),
                           .value = get_field(r, record, VALUE),
                           .key = get_field(r, record, KEY),
                           .replacement = get_field(r, record, REPLACEMENT),
                           .note = get_field(r, record, NOTE),
                           .line = record->line};
    if (!out->table) {
        sl_names labels = {};
        for (size_t i = 0; i < project->table_count; i++)
            sl_names_add(&labels, project->tables[i].label, &project->arena);
        return sl_fail(err, SL_BAD_SETUP, "table \"%s\" is not in " SL_DDL_FILE, table) ||
               sl_hint_nearest(err, labels, table);
    }
    if (out->action == SL_CORRECTION_ACCEPT && out->replacement[0])
        return sl_fail(err, SL_BAD_SETUP, "accept takes no replacement, but the row has \"%s\"", out->replacement) ||
               sl_fail_hint(err, "Change the action to replace, or move that text to the note.");
    /* A scratch column or a list of columns is not another spelling of a declared column. */
    const int32_t declared =
        out->column[0] == '_' || strchr(out->column, '|') ? -1 : sl_table_find_column(out->table, out->column);
    if (declared >= 0) out->column = out->table->columns[declared].name;
    return true;
}

static bool add_correction(const corrections_reader *r, const sl_raw_record *record, sl_error *err) {
    sl_corrections *corrections = &r->project->corrections;
    sl_correction *correction = SL_ARENA_APPEND(&r->project->arena, corrections->items, corrections->count);
    if (!parse_correction(r, record, correction, err)) return false;
    correction->table_ordinal = r->project->tables[correction->table->index].correction_count++;
    const sl_correction *earlier = sl_corrections_add_to_index(corrections, corrections->count - 1);
    correction->is_repeat = earlier != nullptr;
    if (!earlier || (earlier->action == correction->action && !strcmp(earlier->replacement, correction->replacement)))
        return true;
    return sl_fail(err, SL_BAD_SETUP, "this line contradicts line %" PRId64 ", about value \"%s\" of column \"%s\"",
                   earlier->line, correction->value, correction->column) ||
           sl_fail_hint(err, "Remove one of the two lines, or give one of them a key.");
}

static bool read_lines(const corrections_reader *r, sl_error *err) {
    sl_raw_record record = {};
    for (sl_record_result result = SL_RECORD_NONE; (result = read_record(r, &record)) != SL_RECORD_NONE;) {
        const bool ok = result == SL_RECORD_FOUND
                            ? add_correction(r, &record, err)
                            : sl_fail(err, SL_BAD_SETUP, "the row is longer than %d MiB", SL_MAX_RECORD_MIB);
        if (!ok) return sl_fail_at(err, SL_CORRECTIONS_FILE, record.line);
    }
    return true;
}

bool sl_config_read_corrections(sl_project *project, sl_error *err) {
    const char *content = nullptr;
    if (!sl_text_file_read(SL_CORRECTIONS_FILE, MAX_FILE_MIB * SL_MIB, &project->arena, &content, err)) return false;
    if (!content) return true;
    project->corrections.file_digest = sl_digest_combine_string((sl_digest){}, content);
    sl_buffer text = {};
    sl_buffer_add_string(&text, content);
    sl_buffer_add_byte(&text, '\n');
    corrections_reader reader = {.project = project, .parser = sl_record_parser_new()};
    const bool ok = read_header(&reader, &text, err) && read_lines(&reader, err);
    sl_record_parser_free(reader.parser);
    sl_buffer_free(&text);
    return ok;
}
