/* container_fixtures.h: builds zip archives and workbooks in memory, and renders a container's contents as one string.
 * Used by the unit tests and fuzzers of stage/formats. */
#pragma once
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zip.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "stage/formats/container.h"

typedef struct {
    const char *name;
    sl_text content; /* the member is omitted if content.data is NULL */
} zip_member;

static inline void append_zip(sl_buffer *out, const zip_member *members, size_t count, int method,
                              const char *password) {
    zip_source_t *bytes = zip_source_buffer_create(nullptr, 0, 0, nullptr);
    zip_t *zip = zip_open_from_source(bytes, ZIP_TRUNCATE, nullptr);
    zip_source_keep(bytes);
    for (size_t i = 0; i < count; i++) {
        if (!members[i].content.data) continue;
        zip_source_t *source = zip_source_buffer(zip, members[i].content.data, members[i].content.len, 0);
        const zip_uint64_t index = (zip_uint64_t)zip_file_add(zip, members[i].name, source, 0);
        zip_set_file_compression(zip, index, method, 1);
        if (password) zip_file_set_encryption(zip, index, ZIP_EM_AES_128, password);
    }
    if (zip_close(zip) != 0 || zip_source_open(bytes) != 0) abort();
    for (zip_int64_t read_size = 1; read_size > 0; out->len += (size_t)read_size)
        read_size = zip_source_read(bytes, sl_buffer_reserve(out, 4096), 4096);
    zip_source_close(bytes);
    zip_source_free(bytes);
}

enum { MAX_SHEETS = 3 };

typedef struct {
    sl_text sheets[MAX_SHEETS]; /* XML documents of the sheets One, Two and Three */
    sl_text strings, styles;    /* complete XML documents */
    const char *properties;     /* extra child elements of <workbook> */
    unsigned hidden_mask;       /* one bit per sheet */
} workbook_parts;

static inline void append_workbook(sl_buffer *out, const workbook_parts *workbook, int method) {
    static const char *const sheet_names[MAX_SHEETS] = {"One", "Two", "Three"};
    sl_buffer workbook_xml = {}, rels_xml = {};
    sl_buffer_printf(&workbook_xml, "<workbook xmlns:r='r'>%s<sheets>",
                     workbook->properties ? workbook->properties : "");
    sl_buffer_add_string(&rels_xml, "<Relationships>");
    for (unsigned i = 0; i < MAX_SHEETS && workbook->sheets[i].data; i++) {
        sl_buffer_printf(&workbook_xml, "<sheet name='%s' r:id='s%u' state='%s'/>", sheet_names[i], i,
                         workbook->hidden_mask >> i & 1 ? "hidden" : "visible");
        sl_buffer_printf(&rels_xml, "<Relationship Id='s%u' Type='x/worksheet' Target='%s%u.xml'/>", i,
                         i ? "/xl/" : "../xl/", i);
    }
    sl_buffer_add_string(&workbook_xml, "</sheets></workbook>");
    sl_buffer_add_string(&rels_xml, "</Relationships>");
    const zip_member members[] = {
        {"xl/0.xml", workbook->sheets[0]},           {"xl/1.xml", workbook->sheets[1]},
        {"xl/2.xml", workbook->sheets[2]},           {"xl/workbook.xml", sl_buffer_to_text(&workbook_xml)},
        {"xl/sharedStrings.xml", workbook->strings}, {"xl/_rels/workbook.xml.rels", sl_buffer_to_text(&rels_xml)},
        {"xl/styles.xml", workbook->styles}};
    append_zip(out, members, SL_COUNT(members), method, nullptr);
    sl_buffer_free(&workbook_xml);
    sl_buffer_free(&rels_xml);
}

enum { MAX_THREADS = 4 };

typedef struct {
    const sl_row_source *rows;
    sl_buffer *out;
    sl_buffer chunks[MAX_THREADS];
} render_state;

static inline bool read_chunk(void *context, size_t worker_index, bool *has_chunk, sl_error *err) {
    const sl_row_source *rows = ((render_state *)context)->rows;
    return rows->read_chunk(rows->context, worker_index, has_chunk, err);
}

/* Renders each row as `LINE:cell|cell`, with # before a native cell, or as `LINE!text` if it is malformed. */
static inline bool render_chunk(void *context, size_t worker_index, sl_error *err) {
    render_state *state = context;
    sl_buffer *out = &state->chunks[worker_index];
    out->len = 0;
    for (;;) {
        sl_row row;
        bool has_row = false;
        if (!state->rows->next_row(state->rows->context, worker_index, &row, &has_row, err)) return false;
        if (!has_row) return true;
        sl_buffer_printf(out, "%" PRId64 "%c", row.line, row.error ? '!' : ':');
        for (size_t i = 0; i < row.cell_count; i++) {
            if (i > 0) sl_buffer_add_byte(out, '|');
            if (row.cells[i].flags & SL_TEXT_NATIVE) sl_buffer_add_byte(out, '#');
            sl_buffer_add_text(out, row.cells[i]);
        }
        sl_buffer_add_byte(out, '\n');
    }
}

static inline bool emit_chunk(void *context, size_t worker_index, sl_error *) {
    render_state *state = context;
    sl_buffer_add_text(state->out, sl_buffer_to_text(&state->chunks[worker_index]));
    return true;
}

static inline bool render_table(sl_member *member, size_t thread_count, sl_buffer *out, sl_error *err) {
    render_state state = {.rows = sl_member_get_row_source(member), .out = out};
    const size_t start = out->len;
    bool ok = true, keys_stable = false;
    for (int pass = 0; ok && !keys_stable && (ok = sl_member_rewind(member, err)); pass++) {
        if (pass == 2) abort(); /* the second pass must not change the keys */
        out->len = start;
        const sl_names keys = state.rows->get_keys ? state.rows->get_keys(state.rows->context) : (sl_names){};
        for (size_t i = 0; i < keys.count; i++)
            sl_buffer_printf(out, "%s%c", keys.items[i], i + 1 < keys.count ? '|' : '\n');
        ok = sl_pipeline_run(&(sl_pipeline){&state, read_chunk, render_chunk, emit_chunk}, thread_count, err);
        keys_stable = !state.rows->get_keys || state.rows->get_keys(state.rows->context).count == keys.count;
    }
    for (size_t i = 0; i < MAX_THREADS; i++) sl_buffer_free(&state.chunks[i]);
    return ok;
}

static inline bool render_text(sl_member *member, size_t chunk_size, sl_buffer *out, sl_error *err) {
    bool ok = sl_member_rewind(member, err);
    for (size_t read_size = chunk_size; ok && read_size == chunk_size; out->len += read_size)
        ok = sl_member_read(member, sl_buffer_reserve(out, chunk_size), chunk_size, &read_size, err);
    return ok;
}

static inline void render_error(const sl_error *err, sl_buffer *out) {
    sl_buffer_printf(out, "%s %" PRId64 ": %s (%s)\n", err->status == SL_BAD_DATA ? "held" : "failed", err->line,
                     err->message, err->hint);
}

static inline void render_member(sl_container *container, size_t index, const sl_member_options *options,
                                 sl_buffer *out) {
    sl_arena arena = {};
    sl_manifest_entry entry = {};
    sl_error err = {};
    if (sl_container_get_member_name(container, index))
        sl_buffer_printf(out, "[%s]\n", sl_container_get_member_name(container, index));
    const size_t start = out->len;
    sl_member *member = sl_member_open(container, index, options, &arena, &entry, &err);
    if (member && (sl_member_get_row_source(member)
                       ? render_table(member, options->thread_count, out, &err)
                       : render_text(member, options->chunk_size ? options->chunk_size : 1 << 16, out, &err))) {
        sl_member_finish(member);
        for (size_t i = 0; i < entry.note_count; i++) sl_buffer_printf(out, "warned: %s\n", entry.notes[i].message);
    } else {
        out->len = start;
        render_error(&err, out);
    }
    sl_member_free(member);
    sl_arena_free(&arena);
}

/* Writes `bytes` to a temporary file with suffix `extension` and opens it. On failure sets *err and returns NULL. */
static inline sl_container *open_export(sl_text bytes, const char *extension, sl_error *err) {
    char path[64];
    snprintf(path, sizeof path, "/tmp/sluice-XXXXXX%s", extension);
    const int fd = mkstemps(path, (int)strlen(extension));
    if (fd < 0 || write(fd, bytes.data, bytes.len) != bytes.len || close(fd) != 0) abort();
    sl_container *container = sl_container_open(path, err);
    unlink(path);
    return container;
}

/* Replaces *out with each member's text or rows and its warnings, or with the error for which it is held. */
static inline const char *render_export(sl_text bytes, const char *extension, sl_member_options options,
                                        sl_buffer *out) {
    sl_error err = {};
    out->len = 0;
    options.thread_count = SL_MAX(options.thread_count, 1);
    sl_container *container = open_export(bytes, extension, &err);
    if (!container) render_error(&err, out);
    for (size_t i = 0; container && i < sl_container_get_member_count(container); i++)
        render_member(container, i, &options, out);
    sl_container_free(container);
    return sl_buffer_to_string(out);
}

/* Compares two renderings. If `expected` is `held LINE: TEXT`, TEXT need only be a substring of the message. */
static inline bool matches_rendering(const char *actual, const char *expected) {
    if (strncmp(expected, "held ", 5) != 0) return strcmp(actual, expected) == 0;
    const char *substring = strchr(expected, ':') + 2;
    return strncmp(actual, expected, (size_t)(substring - expected)) == 0 && strstr(actual, substring);
}
