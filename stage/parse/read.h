/* read.h: converts one export into staged rows (staging/staging.h). Open it with sl_container_open, which detects the
 * format by content, and call sl_parse_member for each member. Different containers may be read concurrently. */
#pragma once
#include "project/source.h"
#include "stage/formats/container.h"

/* Receives the rows. Called by one thread at a time, in the export's order. */
typedef struct {
    void *context;
    /* Called before the first record, and again if the export needs another pass (a late non-UTF-8 byte, a late JSON
     * key). All output written until then must be discarded. */
    bool (*begin)(void *context, sl_names headers, sl_error *err);
    /* Receives complete records without a header: the line number, then one cell per header. */
    bool (*write_rows)(void *context, const char *data, size_t len, sl_error *err);
    /* Receives complete records without a header: line, reason, text. */
    bool (*write_malformed)(void *context, const char *data, size_t len, sl_error *err);
} sl_staging_sink;

typedef struct {
    const sl_source *source; /* NULL: all settings are detected from the file */
    size_t thread_count;     /* at least 1 */
    size_t chunk_size;       /* 0 for the default; does not affect the result */
    sl_names *sheet_names;   /* as in sl_member_options */
    bool disable_fast_path;  /* for tests that compare the fast and slow paths */
} sl_read_options;

/* *metadata must be zeroed. Fills its content digest, headers, row counts, notes and all fields from `format` on,
 * allocating in `arena`. For an unreadable export, returns true with an SL_HELD note; anything that `sink` received
 * must then be discarded. An export without a header (an empty file) has no headers and no rows. Returns false only on
 * sink or environment errors. */
[[nodiscard]] bool sl_parse_member(sl_container *container, size_t member_index, const sl_read_options *options,
                                   const sl_staging_sink *sink, sl_arena *arena, sl_manifest_entry *metadata,
                                   sl_error *err);

/* Adds the `unreadable` note that holds an export. `cause` is an SL_BAD_DATA error, e.g. from sl_container_open. */
void sl_hold_unreadable(sl_manifest_entry *metadata, const sl_error *cause, sl_arena *arena);
