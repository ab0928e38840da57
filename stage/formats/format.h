/* format.h: the interface of a format whose rows are already split into cells. To add one, implement sl_format_ops and
 * list it in FORMATS in member.c. A member that no format detects is read as delimited text. */
#pragma once
#include "stage/formats/merged_cells.h"
#include "stage/formats/row_source_util.h"

/* Stays valid until the reader is freed. */
typedef struct {
    const char *name;          /* the member's or file's path */
    int fd;                    /* the unpacked bytes; set only with needs_seekable_file */
    sl_member_options options; /* chunk_size is not 0 */
    sl_arena *arena;
    sl_manifest_entry *metadata;
    sl_cell_ranges *merged; /* the reader has added all merged ranges by the end of each pass */
} sl_format_input;

/* Adds an `unreadable` warning. The strings are not copied. */
static inline void sl_add_format_warning(const sl_format_input *input, const char *value, const char *message,
                                         const char *fix, int64_t line) {
    *SL_ARENA_APPEND(input->arena, input->metadata->notes, input->metadata->note_count) = (sl_note){
        .action = SL_WARNED, .rule = "unreadable", .value = value, .message = message, .fix = fix, .line = line};
}

/* `open`, `rewind`, `finish` and `free` have the contracts of the sl_member functions in container.h. */
typedef struct {
    bool needs_seekable_file;
    bool (*detect)(sl_text head, const char *name); /* `head` has at most SL_PEEK_SIZE bytes */
    void *(*open)(const sl_format_input *input, sl_row_source *rows, sl_error *err); /* returns the reader, or NULL */
    /* Takes ownership of `stream`, the unpacked bytes from offset 0. It is NULL with needs_seekable_file. */
    bool (*rewind)(void *reader, sl_byte_stream *stream, sl_error *err);
    void (*finish)(void *reader); /* may be NULL */
    void (*free)(void *reader);
} sl_format_ops;

extern const sl_format_ops sl_xlsx_format, sl_html_format, sl_json_format;
