/* staging.h: the archive that stage writes and transform reads. data/staging/manifest.json lists its files, and
 * replacing the manifest commits a run.
 *
 * A staged file is in the internal CSV dialect (csv/batch_reader.h). Its header is `_line` and the normalized column
 * names; each record is the row's line number in the export, then exactly one untrimmed cell per header. Malformed rows
 * are in a separate file with the columns line, reason, text. */
#pragma once
#include "base/buffer.h"
#include "base/digest.h"
#include "project/project.h"
#include "staging/ancestry.h"

#define SL_STAGING_MANIFEST SL_STAGING_DIRECTORY "/manifest.json"
/* Marker file that exists while stage modifies the directory. Only then may files be missing from the manifest. */
#define SL_STAGING_UNFINISHED SL_STAGING_DIRECTORY "/.unfinished"

/* The manifest code accesses sl_action and sl_entry_state as uint32_t. */
typedef enum : uint32_t { SL_REJECTED, SL_HELD, SL_NULLED, SL_WARNED } sl_action;

/* A finding about an entire export. */
typedef struct {
    sl_action action;                         /* SL_HELD or SL_WARNED */
    const char *rule, *value, *message, *fix; /* never NULL */
    int64_t line;                             /* 0 if not applicable */
} sl_note;

typedef struct {
    const char *path; /* relative to the project directory; NULL if there is no such file */
    uint64_t row_count, size;
    sl_digest digest;
    /* If `pack_size` is not 0, `path` is a pack of that size, which has this file's `size` bytes at `offset`. */
    uint64_t offset, pack_size;
} sl_staged_file;

typedef enum : uint32_t {
    SL_ENTRY_ACTIVE,
    SL_ENTRY_INACTIVE,  /* staged with options that the config no longer has; kept in case they return */
    SL_ENTRY_FORGOTTEN, /* only the name and content digest remain, to prevent staging it again */
} sl_entry_state;

enum { SL_MAX_TITLE_LINES = 100, SL_MAX_TITLE_SIZE = 1000 };

/* One version of one export (or of one member of an archive), for one source. */
typedef struct {
    uint32_t run_number;                    /* 1-based; only runs that stage something are numbered */
    const char *file;                       /* relative to import_manual, valid UTF-8; ARCHIVE/MEMBER for a member */
    const char *source;                     /* NULL if no source matches; the entry then has only its note */
    sl_digest content_digest;               /* of the export's bytes */
    sl_digest options_digest, names_digest; /* of the source's read options and known names when staged */
    sl_digest warned_digest;                /* newer read options that could not be applied, once warned about */
    uint64_t export_mtime; /* in microseconds, as last seen with this content; 0 unless it may be a snapshot's part */
    sl_entry_state state;
    bool replaced; /* a later version (possibly forgotten) has the same name; a hold is then no longer a finding */
    /* Both are absent if the entry is held or the export is empty. Entries with identical rows share a file. */
    sl_staged_file rows_file, malformed_file;
    sl_names headers; /* as written in the export; may be empty or duplicated */
    sl_names titles;  /* the text of line n at index n - 1, up to the last non-blank line above the header; bounded */
    bool are_titles_staged; /* false if release 0.1.0 staged the entry */

    const char *format;                       /* csv, xlsx, json */
    const char *encoding, *delimiter, *sheet; /* NULL if not applicable */
    bool is_typed;                            /* strings are always quoted, so an unquoted cell is SL_TEXT_NATIVE */
    bool is_workbook;                         /* a native number may be a serial date */
    bool date1904;
    uint64_t skipped_row_count, repaired_cell_count;
    /* Set if a delimited export's last row has no line end, so that it may have been cut off. */
    uint64_t unterminated_line; /* that row's line; 0 if there is none */
    bool is_last_cell_short;    /* its last cell is shorter than a format that ten or more cells of the column share */
    sl_note *notes;
    size_t note_count;
} sl_manifest_entry;

typedef struct {
    sl_arena arena;
    sl_manifest_entry *entries; /* active entries, sorted by run, file name (file_order.h) and source */
    size_t entry_count;
    sl_manifest_entry *inactive_entries; /* inactive and forgotten entries; used only by stage */
    size_t inactive_count;
    const char **run_times; /* time of run n at index n - 1, as 2024-03-01T02:00:00Z */
    uint32_t run_count;
    sl_ancestry ancestry;
    sl_digest digest; /* changes whenever a field above changes */
} sl_staging;

/* The result is empty if nothing was ever staged. Returns NULL and sets *err if the manifest is missing, corrupt or of
 * a newer version. */
sl_staging *sl_staging_open(sl_error *err);
void sl_staging_free(sl_staging *staging); /* accepts NULL */

/* Returns the indexes of the active entries by source name. The caller frees the map. */
sl_multimap sl_index_entries_by_source(const sl_staging *staging);

/* Orders by path, then by offset. */
int sl_compare_staged_files(const sl_staged_file *a, const sl_staged_file *b);
/* Appends the bytes of a file whose pack_size is not 0 to *out, without verifying their digest. */
[[nodiscard]] bool sl_read_packed_file(const sl_staged_file *file, sl_buffer *out, sl_error *err);

/* Returns the first note of `entry` with action SL_HELD, or NULL. */
const sl_note *sl_find_hold_note(const sl_manifest_entry *entry);

/* Convert to and from manifest text, one entry per line. sl_staging_parse fills a zeroed *staging, which the caller
 * must then free. */
void sl_staging_serialize(const sl_staging *staging, sl_buffer *out);
[[nodiscard]] bool sl_staging_parse(sl_text text, sl_staging *staging, sl_error *err);
