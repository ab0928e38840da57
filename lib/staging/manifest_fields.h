/* manifest_fields.h: field tables that map structs to manifest JSON. The reader and the writer share them, so a new
 * field needs one entry. Fields that are zero, false or NULL are omitted. Private to this directory. */
#pragma once
#include "staging/staging.h"

enum { SL_STAGING_VERSION = 2 };

typedef enum {
    SL_FIELD_NULLABLE_STRING, /* const char *, may be NULL */
    SL_FIELD_STRING,          /* const char *, never NULL */
    SL_FIELD_BOOL,
    SL_FIELD_UINT32,
    SL_FIELD_UINT64,
    SL_FIELD_DIGEST,
    SL_FIELD_ENUM, /* an enum, stored by name */
    SL_FIELD_NAMES,
    SL_FIELD_FILE,
    SL_FIELD_NOTES, /* `notes` and `note_count` of an sl_manifest_entry */
} sl_manifest_field_kind;

/* A field table is terminated by an entry whose `name` is NULL. */
typedef struct {
    const char *name;
    sl_manifest_field_kind kind;
    size_t offset;
    const char *const *enum_names; /* NULL-terminated */
} sl_manifest_field;

extern const sl_manifest_field sl_manifest_entry_fields[], sl_staged_file_fields[], sl_note_fields[];

#define SL_STAGING_RECOVERY_HINT \
    "Restore " SL_STAGING_DIRECTORY " from a backup, or move that directory away to start again from the exports."
