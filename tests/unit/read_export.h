/* read_export.h: runs the reader on an in-memory export and collects all its output as text. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "stage/parse/read.h"

typedef struct {
    sl_buffer rows;      /* the headers joined by |, then the staged records */
    sl_buffer malformed; /* line, reason, text */
    sl_buffer notes;     /* rule@line per note, prefixed with ! if it holds the file */
    sl_manifest_entry entry;
    sl_arena arena;
} export_result;

static inline bool collect_headers(void *context, sl_names headers, sl_error *) {
    export_result *result = context;
    result->rows.len = result->malformed.len = 0;
    sl_buffer_printf(&result->rows, "%s\n", sl_names_join(headers, "|", &result->arena));
    return true;
}

static inline bool collect_rows(void *context, const char *data, size_t len, sl_error *) {
    sl_buffer_add(&((export_result *)context)->rows, data, len);
    return true;
}

static inline bool collect_malformed(void *context, const char *data, size_t len, sl_error *) {
    sl_buffer_add(&((export_result *)context)->malformed, data, len);
    return true;
}

/* Aborts on an environment error. */
static inline export_result read_export(sl_text bytes, sl_read_options options) {
    char path[] = "/tmp/sluice-read-XXXXXX";
    const int fd = mkstemp(path);
    if (fd < 0 || write(fd, bytes.data, bytes.len) != (ssize_t)bytes.len || close(fd) != 0) abort();

    export_result result = {};
    sl_error err = {};
    const sl_staging_sink sink = {&result, collect_headers, collect_rows, collect_malformed};
    sl_container *container = sl_container_open(path, &err);
    if (!options.thread_count) options.thread_count = 1;
    if (!container) sl_hold_unreadable(&result.entry, &err, &result.arena);
    else if (!sl_parse_member(container, 0, &options, &sink, &result.arena, &result.entry, &err)) abort();
    sl_container_free(container);
    unlink(path);

    if (sl_find_hold_note(&result.entry)) result.rows.len = result.malformed.len = 0;
    for (size_t i = 0; i < result.entry.note_count; i++) {
        const sl_note *note = &result.entry.notes[i];
        sl_buffer_printf(&result.notes, "%s%s%s@%lld", i ? " " : "", note->action == SL_HELD ? "!" : "", note->rule,
                         (long long)note->line);
    }
    return result;
}

static inline bool are_results_equal(const export_result *a, const export_result *b) {
    return sl_text_equal(sl_buffer_to_text(&a->rows), sl_buffer_to_text(&b->rows)) &&
           sl_text_equal(sl_buffer_to_text(&a->malformed), sl_buffer_to_text(&b->malformed)) &&
           sl_text_equal(sl_buffer_to_text(&a->notes), sl_buffer_to_text(&b->notes)) &&
           a->entry.rows_file.row_count == b->entry.rows_file.row_count &&
           a->entry.malformed_file.row_count == b->entry.malformed_file.row_count &&
           a->entry.skipped_row_count == b->entry.skipped_row_count &&
           a->entry.repaired_cell_count == b->entry.repaired_cell_count &&
           sl_digest_equal(a->entry.content_digest, b->entry.content_digest);
}

static inline void free_result(export_result *result) {
    sl_buffer_free(&result->rows);
    sl_buffer_free(&result->malformed);
    sl_buffer_free(&result->notes);
    sl_arena_free(&result->arena);
}
