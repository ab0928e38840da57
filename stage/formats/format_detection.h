/* format_detection.h: detects the format of an export from its first bytes. */
#pragma once
#include "stage/formats/zip.h"

bool sl_is_gzip(sl_text head);
bool sl_is_zip(sl_text head);
/* Whether `name` ends in `extension` (such as ".json"), ignoring case and a trailing ".gz". */
bool sl_has_extension(const char *name, const char *extension);

/* A spreadsheet format that Gnumeric converts. */
typedef struct {
    const char *format, *importer; /* its names in the manifest and in ssconvert */
    bool is_xml;
} sl_spreadsheet_type;

/* `archive` is the opened file if it is a zip, else NULL. Returns NULL for any other format. */
const sl_spreadsheet_type *sl_detect_spreadsheet_type(sl_text head, const sl_archive *archive);
bool sl_is_html(sl_text head, const char *name);

/* For both, `name` only resolves ambiguous cases and refines the message. */
bool sl_is_json(sl_text head, const char *name);
/* Returns false unless `head` may start delimited text or JSON; *err names the format and the fix. */
[[nodiscard]] bool sl_require_text(sl_text head, const char *name, sl_error *err);

/* Whether `archive` is a single document, such as a workbook, rather than a collection of exports. */
bool sl_is_document(const sl_archive *archive);
/* Returns false unless `archive` may be an xlsx workbook; *err names the format and the fix. */
[[nodiscard]] bool sl_require_workbook(const sl_archive *archive, sl_error *err);
