/* container.h: detects the format of an export by its content, regardless of its name, and opens its members. A member
 * is either a byte stream of delimited text (a plain file, a gzip, a text file in a zip) or a source of rows already
 * split into cells (a workbook, an HTML table or JSON, which may also be in a gzip or a zip). A member that needs a
 * converter is read from that converter's output.
 *
 * All functions report an invalid export as SL_BAD_DATA, with the message and hint worded for the finding that holds
 * the export (no file name), and with `line` set where it applies. */
#pragma once
#include "base/arena.h"
#include "base/digest.h"
#include "project/source.h"
#include "staging/staging.h"

typedef struct sl_container sl_container;
typedef struct sl_member sl_member;

/* One row of a workbook or of JSON. Its cell texts are valid until the worker's next call. */
typedef struct {
    int64_t line;      /* the worksheet row, or the line on which the object starts */
    sl_text *cells;    /* valid UTF-8 without NUL; the caller may modify the array, not the bytes */
    size_t cell_count; /* omitted trailing cells are empty; an empty row may be omitted */
    const char *error; /* NULL, or why the row is malformed; cells[0] is then its raw text (any bytes) */
} sl_row;

/* Provides rows in chunks, for parallel processing as in base/parallel.h. An implementation may offer only one chunk at
 * a time and do its parsing in `read_chunk`. Each rewind restarts at the member's first chunk. */
typedef struct {
    void *context;
    /* Runs serially. Assigns the next chunk to `worker_index`. Sets *has_chunk to false at the end. */
    bool (*read_chunk)(void *context, size_t worker_index, bool *has_chunk, sl_error *err);
    /* Runs concurrently. Reads the next row of the worker's chunk. Sets *has_row to false after the last. */
    bool (*next_row)(void *context, size_t worker_index, sl_row *row, bool *has_row, sl_error *err);
    /* NULL if the header is one of the rows. For JSON, returns the keys known so far in order of first use; cell i
     * belongs to key i. Called after each rewind and at the end of a pass. If keys were added by then, the rows are
     * discarded and read again, and the keys must not change during that second pass. */
    sl_names (*get_keys)(void *context);
} sl_row_source;

typedef struct {
    const char *sheet; /* the `sheet` setting, or NULL */
    sl_names known_names;
    sl_names *sheet_names; /* may be NULL; without `sheet`, gets the visible non-empty sheets if several */
    size_t thread_count;   /* upper bound of `worker_index` */
    const char *encoding;  /* the `encoding` setting, or NULL; applied here to JSON and HTML only */
    size_t chunk_size;     /* 0 for the default; does not affect the rows */
    const char *convert;   /* the `convert` setting, or NULL */
    sl_merged merged;
    sl_names expression_names, fill_down; /* as in sl_source; they decide which merged cells are reported */
} sl_member_options;

/* Matches hidden files, lock files, partial downloads and desktop metadata. Also valid for a path in an archive. */
bool sl_is_ignored_path(const char *path);

/* Decompresses only what is needed to list the members. Returns NULL and sets *err on failure. */
sl_container *sl_container_open(const char *path, sl_error *err);
size_t sl_container_get_member_count(const sl_container *container);
/* Returns the path inside the archive as valid UTF-8, or NULL if the file is not an archive. */
const char *sl_container_get_member_name(const sl_container *container, size_t index);
void sl_container_free(sl_container *container); /* accepts NULL */

/* Only one member may be open at a time. Sets format, sheet, typed, workbook and date1904 of *metadata and may add
 * notes, all allocated in `arena`. Returns NULL and sets *err for, e.g., a PDF, an encrypted file or an ambiguous
 * choice of sheet. */
sl_member *sl_member_open(sl_container *container, size_t index, const sl_member_options *options, sl_arena *arena,
                          sl_manifest_entry *metadata, sl_error *err);
/* Returns NULL if the member is delimited text. */
const sl_row_source *sl_member_get_row_source(sl_member *member);
/* Reads the next bytes of delimited text. *read_size is less than `len` only at EOF, after checksums are verified. */
[[nodiscard]] bool sl_member_read(sl_member *member, void *data, size_t len, size_t *read_size, sl_error *err);
/* Rewinds to the first byte or row. Called before every pass, including the first, so it is cheap if nothing was
 * read. */
[[nodiscard]] bool sl_member_rewind(sl_member *member, sl_error *err);
/* Call once, when the header of a sheet is known, and rewind afterwards. With `merged = fill`, the row source then
 * fills the merged ranges from `first_line` on. Borrows `headers`. */
[[nodiscard]] bool sl_member_set_header(sl_member *member, sl_names headers, int64_t first_line, sl_error *err);
/* Call after the last pass. Adds the member's notes to the `metadata` that was passed to sl_member_open. */
void sl_member_finish(sl_member *member);
void sl_member_free(sl_member *member); /* accepts NULL */

/* Gets the digest of a member's unpacked bytes: from the latest pass if that reached EOF, else by reading them now. For
 * a member that cannot be unpacked, gets the digest of the whole file. Call it after sl_member_free, or without opening
 * the member. Fails only on environment errors. */
[[nodiscard]] bool sl_container_get_digest(sl_container *container, size_t index, sl_digest *out, sl_error *err);
