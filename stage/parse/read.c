#include "stage/parse/read.h"

#include "stage/parse/reader_state.h"

static const sl_source DEFAULT_SOURCE = {.name = "", .file = "config/sources/NAME.ini"};

void sl_hold_unreadable(sl_manifest_entry *metadata, const sl_error *cause, sl_arena *arena) {
    sl_note note = {.action = SL_HELD, .rule = "unreadable", .value = "", .line = cause->line};
    note.message = sl_arena_copy_string(arena, cause->message);
    note.fix = cause->hint[0] ? sl_arena_copy_string(arena, cause->hint) : "Export the file again.";
    sl_add_note(metadata, note, arena);
}

static void note_ambiguous_title(const sl_member_reader *reader) {
    const sl_table_layout *layout = &reader->rules.layout;
    sl_note note = {.action = SL_WARNED, .rule = "malformed", .value = "", .line = layout->ambiguous_title_line};
    note.message =
        sl_arena_printf(reader->arena, "a full row was skipped as a title, since the header seems to be on line %lld",
                        (long long)layout->header_line);
    note.fix = sl_arena_printf(reader->arena, "Set \"header\" to the header's line number under [source] in %s.",
                               reader->source->file);
    sl_add_note(reader->metadata, note, reader->arena);
}

static void note_empty_export(const sl_member_reader *reader) {
    const sl_note note = {.action = SL_WARNED,
                          .rule = "empty",
                          .value = "",
                          .message = "the file is empty: it has no header and no rows",
                          .fix = "If the export or its download failed, export it again under the same name."};
    sl_add_note(reader->metadata, note, reader->arena);
}

bool sl_remove_non_data_rows(sl_member_reader *reader, sl_read_pass *read_pass, void *context, sl_error *err) {
    sl_row_collector *collector = &reader->collector;
    sl_row_rules *rules = &reader->rules;
    if (!sl_needs_block_analysis(&collector->stats.hints, &rules->layout, sl_buffer_to_text(&collector->last_row)))
        return true;
    sl_block_result result = {}; /* separate from reader->blocks, which the workers read */
    collector->analyzer = sl_block_analyzer_new(&rules->layout, rules->has_layout_rows, &result);
    rules->is_analyzing = true;
    bool ok = read_pass(context, err);
    while (ok && !sl_block_analyzer_finish(collector->analyzer)) ok = read_pass(context, err);
    rules->is_analyzing = false;
    sl_block_analyzer_free(collector->analyzer);
    collector->analyzer = nullptr;
    if (!ok) sl_skipped_rows_free(&result.skipped);
    else reader->blocks = result;
    return ok && (!result.skipped.range_count || read_pass(context, err));
}

static bool read_member(sl_member_reader *reader, sl_error *err) {
    const sl_row_source *rows = sl_member_get_row_source(reader->member);
    const sl_table_layout *layout = &reader->rules.layout;
    reader->rules = (sl_row_rules){.overflow_index = -1,
                                   .typed = reader->metadata->is_typed,
                                   .has_layout_rows = true,
                                   .skipped = &reader->blocks.skipped};
    if (reader->source->skip_rows &&
        !(reader->rules.skip_pattern = sl_row_pattern_compile(reader->source->skip_rows, err)))
        return false;
    if (!(rows ? sl_read_structured(reader, rows, err) : sl_read_delimited(reader, err))) return false;
    if (reader->collector.stats.reordered_line) {
        sl_error_set(err, SL_BAD_DATA, "the header comes again with its columns in another order");
        sl_error_set_hint(err, "Split the file above that line, so that each part has its own header.");
        return sl_fail_at(err, "", reader->collector.stats.reordered_line);
    }
    sl_member_finish(reader->member);
    if (layout->ambiguous_title_line) note_ambiguous_title(reader);
    if (!rows && !layout->headers.count) note_empty_export(reader);
    reader->metadata->headers = layout->headers;
    reader->metadata->titles = layout->titles;
    const int64_t table_line = layout->header_line ? layout->header_line : layout->first_line;
    reader->metadata->skipped_row_count = table_line > 1 ? (uint64_t)table_line - 1 : 0;
    sl_note_block_result(&reader->blocks, reader->source, reader->arena, reader->metadata);
    sl_collector_finish(&reader->collector, reader->metadata);
    return true;
}

bool sl_parse_member(sl_container *container, size_t member_index, const sl_read_options *options,
                     const sl_staging_sink *sink, sl_arena *arena, sl_manifest_entry *metadata, sl_error *err) {
    const sl_source *source = options->source ? options->source : &DEFAULT_SOURCE;
    const sl_member_options member_options = {.sheet = source->sheet,
                                              .known_names = source->known_names,
                                              .sheet_names = options->sheet_names,
                                              .thread_count = options->thread_count,
                                              .encoding = source->encoding,
                                              .convert = source->convert,
                                              .merged = source->merged,
                                              .expression_names = source->expression_names,
                                              .fill_down = source->fill_down,
                                              .chunk_size = options->chunk_size};
    sl_error read_err = {};
    sl_member_reader reader = {
        .source = source, .options = options, .arena = arena, .metadata = metadata, .collector.sink = sink};
    reader.member = sl_member_open(container, member_index, &member_options, arena, metadata, &read_err);
    const bool ok = reader.member && read_member(&reader, &read_err);
    sl_member_free(reader.member);
    sl_collector_free(&reader.collector);
    sl_skipped_rows_free(&reader.blocks.skipped);
    pcre2_code_free(reader.rules.skip_pattern);
    if (!ok && (read_err.status != SL_BAD_DATA || reader.collector.sink_failed)) {
        *err = read_err;
        return false;
    }
    if (!ok) sl_hold_unreadable(metadata, &read_err, arena);
    return sl_container_get_digest(container, member_index, &metadata->content_digest, err);
}
