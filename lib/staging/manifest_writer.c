/* Writes the manifest directly to a buffer: building a JSON tree would take longer than a run without changes. */
#include "base/utf8.h"
#include "staging/manifest_fields.h"

/* Replaces invalid UTF-8 bytes, as in a truncated message, with U+FFFD. */
static void add_string(sl_buffer *out, const char *string) {
    sl_buffer_add_byte(out, '"');
    for (const char *pos = string; *pos;) {
        const char *const start = pos;
        while ((int8_t)*pos >= ' ' && *pos != '"' && *pos != '\\') pos++;
        sl_buffer_add(out, start, (size_t)(pos - start));
        if (!*pos) break;
        int32_t code_point = 0;
        const uint32_t len = sl_utf8_decode(pos, strnlen(pos, 4), &code_point);
        if (len > 1) sl_buffer_add(out, pos, len);
        else if (len == 0) sl_buffer_add_string(out, "\\ufffd");
        else sl_buffer_printf(out, code_point < ' ' ? "\\u%04x" : "\\%c", code_point);
        pos += len ? len : 1;
    }
    sl_buffer_add_byte(out, '"');
}

/* `string` must be ASCII that needs no escapes. */
static void add_plain_string(sl_buffer *out, const char *string) {
    sl_buffer_add_byte(out, '"');
    sl_buffer_add_string(out, string);
    sl_buffer_add_byte(out, '"');
}

static void add_number(sl_buffer *out, uint64_t number) {
    sl_buffer_set_end(out, sl_format_unsigned(sl_buffer_reserve(out, 20), number));
}

static void add_names(sl_buffer *out, sl_names names) {
    sl_buffer_add_byte(out, '[');
    for (size_t i = 0; i < names.count; i++) {
        if (i) sl_buffer_add_byte(out, ',');
        add_string(out, names.items[i]);
    }
    sl_buffer_add_byte(out, ']');
}

static void add_object(sl_buffer *out, const sl_manifest_field *fields, const void *object);

static void add_notes(sl_buffer *out, const sl_manifest_entry *entry) {
    for (size_t i = 0; i < entry->note_count; i++) {
        sl_buffer_add_byte(out, i ? ',' : '[');
        add_object(out, sl_note_fields, &entry->notes[i]);
    }
    sl_buffer_add_byte(out, ']');
}

static bool is_field_set(const sl_manifest_field *field, const void *object) {
    const void *value = (const char *)object + field->offset;
    switch (field->kind) {
    case SL_FIELD_NULLABLE_STRING:
    case SL_FIELD_STRING: return *(const char *const *)value != nullptr;
    case SL_FIELD_BOOL: return *(const bool *)value;
    case SL_FIELD_UINT32:
    case SL_FIELD_ENUM: return *(const uint32_t *)value != 0;
    case SL_FIELD_UINT64: return *(const uint64_t *)value != 0;
    case SL_FIELD_DIGEST: return !sl_digest_equal(*(const sl_digest *)value, (sl_digest){});
    case SL_FIELD_NAMES: return ((const sl_names *)value)->count != 0;
    case SL_FIELD_FILE: return ((const sl_staged_file *)value)->path != nullptr;
    case SL_FIELD_NOTES: return ((const sl_manifest_entry *)object)->note_count != 0;
    }
    return false;
}

static void add_value(sl_buffer *out, const sl_manifest_field *field, const void *object) {
    const void *value = (const char *)object + field->offset;
    switch (field->kind) {
    case SL_FIELD_NULLABLE_STRING:
    case SL_FIELD_STRING: add_string(out, *(const char *const *)value); break;
    case SL_FIELD_BOOL: sl_buffer_add_string(out, "true"); break;
    case SL_FIELD_UINT32: add_number(out, *(const uint32_t *)value); break;
    case SL_FIELD_UINT64: add_number(out, *(const uint64_t *)value); break;
    case SL_FIELD_ENUM: add_string(out, field->enum_names[*(const uint32_t *)value]); break;
    case SL_FIELD_DIGEST: add_plain_string(out, sl_digest_format(*(const sl_digest *)value).text); break;
    case SL_FIELD_NAMES: add_names(out, *(const sl_names *)value); break;
    case SL_FIELD_FILE: add_object(out, sl_staged_file_fields, value); break;
    case SL_FIELD_NOTES: add_notes(out, object); break;
    }
}

static void add_object(sl_buffer *out, const sl_manifest_field *fields, const void *object) {
    sl_buffer_add_byte(out, '{');
    const size_t start = out->len;
    for (const sl_manifest_field *field = fields; field->name; field++) {
        if (!is_field_set(field, object)) continue;
        if (out->len > start) sl_buffer_add_byte(out, ',');
        add_plain_string(out, field->name);
        sl_buffer_add_byte(out, ':');
        add_value(out, field, object);
    }
    sl_buffer_add_byte(out, '}');
}

/* A manifest of version 1 keeps its text until it changes. */
static void add_version_and_ancestry(sl_buffer *out, const sl_ancestry *ancestry) {
    const bool has_changes = ancestry->count > ancestry->starts_at_version_1;
    sl_buffer_printf(out, "{\"version\":%d,", has_changes ? SL_STAGING_VERSION : 1);
    if (!has_changes) return;
    sl_buffer_printf(out, "\"from_version_1\":%s,\"ancestry\":", ancestry->starts_at_version_1 ? "true" : "false");
    for (size_t i = 0; i < ancestry->count; i++) {
        sl_buffer_add_byte(out, i ? ',' : '[');
        add_plain_string(out, sl_digest_format(ancestry->ids[i]).text);
    }
    sl_buffer_add_string(out, "],");
}

void sl_staging_serialize(const sl_staging *staging, sl_buffer *out) {
    add_version_and_ancestry(out, &staging->ancestry);
    sl_buffer_add_string(out, "\n\"runs\":");
    add_names(out, (sl_names){.items = staging->run_times, .count = staging->run_count});
    sl_buffer_add_string(out, ",\n\"arrivals\":[");
    for (size_t i = 0; i < staging->entry_count + staging->inactive_count; i++) {
        sl_buffer_add_string(out, i ? ",\n" : "\n");
        add_object(out, sl_manifest_entry_fields,
                   i < staging->entry_count ? &staging->entries[i]
                                            : &staging->inactive_entries[i - staging->entry_count]);
    }
    sl_buffer_add_string(out, "\n]}\n");
}
