#include "staging/manifest_fields.h"

static const char *const ACTION_NAMES[] = {"rejected", "held", "nulled", "warned", nullptr};
static const char *const STATE_NAMES[] = {"in use", "shelved", "forgotten", nullptr};

/* `key` is part of the stored format, and must not follow a rename of `member`. */
#define FIELD(key, type, member, ...) {.name = key, .offset = offsetof(type, member), .kind = __VA_ARGS__}

const sl_manifest_field sl_manifest_entry_fields[] = {
    FIELD("run", sl_manifest_entry, run_number, SL_FIELD_UINT32),
    FIELD("file", sl_manifest_entry, file, SL_FIELD_STRING),
    FIELD("source", sl_manifest_entry, source, SL_FIELD_NULLABLE_STRING),
    FIELD("state", sl_manifest_entry, state, SL_FIELD_ENUM, .enum_names = STATE_NAMES),
    FIELD("replaced", sl_manifest_entry, replaced, SL_FIELD_BOOL),
    FIELD("rows", sl_manifest_entry, rows_file, SL_FIELD_FILE),
    FIELD("malformed", sl_manifest_entry, malformed_file, SL_FIELD_FILE),
    FIELD("headers", sl_manifest_entry, headers, SL_FIELD_NAMES),
    FIELD("titles", sl_manifest_entry, titles, SL_FIELD_NAMES),
    FIELD("titles_staged", sl_manifest_entry, are_titles_staged, SL_FIELD_BOOL),
    FIELD("format", sl_manifest_entry, format, SL_FIELD_NULLABLE_STRING),
    FIELD("encoding", sl_manifest_entry, encoding, SL_FIELD_NULLABLE_STRING),
    FIELD("delimiter", sl_manifest_entry, delimiter, SL_FIELD_NULLABLE_STRING),
    FIELD("sheet", sl_manifest_entry, sheet, SL_FIELD_NULLABLE_STRING),
    FIELD("typed", sl_manifest_entry, is_typed, SL_FIELD_BOOL),
    FIELD("workbook", sl_manifest_entry, is_workbook, SL_FIELD_BOOL),
    FIELD("date1904", sl_manifest_entry, date1904, SL_FIELD_BOOL),
    FIELD("skipped_rows", sl_manifest_entry, skipped_row_count, SL_FIELD_UINT64),
    FIELD("mended_cells", sl_manifest_entry, repaired_cell_count, SL_FIELD_UINT64),
    FIELD("unterminated_line", sl_manifest_entry, unterminated_line, SL_FIELD_UINT64),
    FIELD("short_last_cell", sl_manifest_entry, is_last_cell_short, SL_FIELD_BOOL),
    FIELD("notes", sl_manifest_entry, notes, SL_FIELD_NOTES),
    FIELD("content", sl_manifest_entry, content_digest, SL_FIELD_DIGEST),
    FIELD("mtime", sl_manifest_entry, export_mtime, SL_FIELD_UINT64),
    FIELD("reading_digest", sl_manifest_entry, options_digest, SL_FIELD_DIGEST),
    FIELD("names_digest", sl_manifest_entry, names_digest, SL_FIELD_DIGEST),
    FIELD("warned_digest", sl_manifest_entry, warned_digest, SL_FIELD_DIGEST),
    {},
};

const sl_manifest_field sl_staged_file_fields[] = {
    FIELD("path", sl_staged_file, path, SL_FIELD_NULLABLE_STRING),
    FIELD("rows", sl_staged_file, row_count, SL_FIELD_UINT64),
    FIELD("bytes", sl_staged_file, size, SL_FIELD_UINT64),
    FIELD("digest", sl_staged_file, digest, SL_FIELD_DIGEST),
    FIELD("offset", sl_staged_file, offset, SL_FIELD_UINT64),
    FIELD("pack_bytes", sl_staged_file, pack_size, SL_FIELD_UINT64),
    {},
};

const sl_manifest_field sl_note_fields[] = {
    FIELD("action", sl_note, action, SL_FIELD_ENUM, .enum_names = ACTION_NAMES),
    FIELD("rule", sl_note, rule, SL_FIELD_STRING),
    FIELD("line", sl_note, line, SL_FIELD_UINT64),
    FIELD("value", sl_note, value, SL_FIELD_STRING),
    FIELD("message", sl_note, message, SL_FIELD_STRING),
    FIELD("fix", sl_note, fix, SL_FIELD_STRING),
    {},
};
