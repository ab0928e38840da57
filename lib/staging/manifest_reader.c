#include "base/memory.h"
#include "staging/file_order.h"
#include "staging/manifest_fields.h"
#include "json/scan.h"

static bool string_equals(sl_json string, const char *expected) {
    const size_t len = strlen(expected);
    return string.kind == SL_JSON_STRING && string.source.len == len + 2 &&
           memcmp(string.source.data + 1, expected, len) == 0;
}

static bool read_string(sl_json value, sl_arena *arena, const char **out) {
    if (value.kind != SL_JSON_STRING) return false;
    *out = sl_arena_strdup(arena, sl_json_get_text(value, arena));
    return true;
}

static bool read_number(sl_json value, uint64_t *out) {
    if (value.source.len > 18 || strspn(value.source.data, "0123456789") != value.source.len) return false;
    *out = sl_digits_to_integer(value.source);
    return true;
}

static bool read_uint32(sl_json value, uint32_t *out) {
    uint64_t number = 0;
    const bool ok = read_number(value, &number) && number <= UINT32_MAX;
    *out = (uint32_t)number;
    return ok;
}

static bool read_digest(sl_json value, sl_digest *out) {
    sl_digest_hex hex = {};
    if (value.kind != SL_JSON_STRING || value.source.len != sizeof hex.text + 1) return false;
    memcpy(hex.text, value.source.data + 1, sizeof hex.text - 1);
    return sl_digest_parse(hex.text, out);
}

static bool read_enum(sl_json value, const char *const *enum_names, uint32_t *out) {
    for (*out = 0; enum_names[*out]; ++*out)
        if (string_equals(value, enum_names[*out])) return true;
    return false;
}

static bool read_names(sl_json array, sl_arena *arena, sl_names *out) {
    if (array.kind != SL_JSON_ARRAY) return false;
    sl_json_cursor cursor = sl_json_enter(array);
    for (sl_json name; sl_json_next_element(&cursor, &name);)
        if (!read_string(name, arena, SL_ARENA_APPEND(arena, out->items, out->count))) return false;
    return true;
}

static bool read_object(sl_json value, const sl_manifest_field *fields, sl_arena *arena, void *object);

static bool read_notes(sl_json array, sl_arena *arena, sl_manifest_entry *entry) {
    if (array.kind != SL_JSON_ARRAY) return false;
    sl_json_cursor cursor = sl_json_enter(array);
    for (sl_json note; sl_json_next_element(&cursor, &note);)
        if (!read_object(note, sl_note_fields, arena, SL_ARENA_APPEND(arena, entry->notes, entry->note_count)))
            return false;
    return true;
}

static bool read_staged_file(sl_json value, sl_arena *arena, sl_staged_file *file) {
    static const char prefix[] = SL_STAGING_DIRECTORY "/";
    return read_object(value, sl_staged_file_fields, arena, file) && file->path &&
           strncmp(file->path, prefix, sizeof prefix - 1) == 0 && !strstr(file->path, "/../") &&
           (file->pack_size ? file->size && file->offset + file->size <= file->pack_size : !file->offset);
}

static bool read_field(sl_json value, const sl_manifest_field *field, sl_arena *arena, void *object) {
    void *out = (char *)object + field->offset;
    switch (field->kind) {
    case SL_FIELD_NULLABLE_STRING:
    case SL_FIELD_STRING: return read_string(value, arena, out);
    case SL_FIELD_BOOL: *(bool *)out = value.source.data[0] == 't'; return value.kind == SL_JSON_BOOLEAN;
    case SL_FIELD_UINT32: return read_uint32(value, out);
    case SL_FIELD_UINT64: return read_number(value, out);
    case SL_FIELD_DIGEST: return read_digest(value, out);
    case SL_FIELD_ENUM: return read_enum(value, field->enum_names, out);
    case SL_FIELD_NAMES: return read_names(value, arena, out);
    case SL_FIELD_FILE: return read_staged_file(value, arena, out);
    case SL_FIELD_NOTES: return read_notes(value, arena, object);
    }
    return false;
}

static bool read_object(sl_json value, const sl_manifest_field *fields, sl_arena *arena, void *object) {
    if (value.kind != SL_JSON_OBJECT) return false;
    for (const sl_manifest_field *field = fields; field->name; field++)
        if (field->kind == SL_FIELD_STRING) *(const char **)((char *)object + field->offset) = "";
    sl_json_cursor cursor = sl_json_enter(value);
    const sl_manifest_field *field = fields;
    for (sl_json name, member; sl_json_next_member(&cursor, &name, &member);) {
        if (!field->name || !string_equals(name, field->name)) /* the writer emits members in table order */
            for (field = fields; field->name && !string_equals(name, field->name);) field++;
        if (!field->name || !read_field(member, field++, arena, object)) return false;
    }
    return true;
}

static bool read_entries(sl_json array, sl_staging *staging) {
    if (array.kind != SL_JSON_ARRAY) return false;
    sl_json_cursor cursor = sl_json_enter(array);
    uint32_t latest_run = 1;
    for (sl_json element; sl_json_next_element(&cursor, &element);) {
        sl_manifest_entry entry = {};
        if (!read_object(element, sl_manifest_entry_fields, &staging->arena, &entry)) return false;
        if (!entry.file || !entry.file[0] || entry.run_number == 0 || entry.run_number > staging->run_count)
            return false;
        if (entry.state != SL_ENTRY_ACTIVE) {
            *SL_APPEND(staging->inactive_entries, staging->inactive_count) = entry;
        } else if (entry.run_number >= latest_run) {
            *SL_APPEND(staging->entries, staging->entry_count) = entry;
            latest_run = entry.run_number;
        } else {
            return false;
        }
    }
    sl_sort_manifest_entries(staging); /* version 1 has a run's entries in byte order */
    return true;
}

static sl_json find_member(sl_json object, const char *key) {
    sl_json_cursor cursor = sl_json_enter(object);
    for (sl_json name, value; sl_json_next_member(&cursor, &name, &value);)
        if (string_equals(name, key)) return value;
    return (sl_json){.kind = SL_JSON_NULL, .source = SL_TEXT("null")};
}

static bool read_ancestry(sl_json root, uint64_t version, sl_staging *staging) {
    sl_ancestry *ancestry = &staging->ancestry;
    if (version == 1) {
        ancestry->starts_at_version_1 = true;
        *SL_ARENA_APPEND(&staging->arena, ancestry->ids, ancestry->count) = staging->digest;
        return true;
    }
    const sl_json ids = find_member(root, "ancestry");
    if (ids.kind != SL_JSON_ARRAY) return false;
    ancestry->starts_at_version_1 = find_member(root, "from_version_1").source.data[0] == 't';
    sl_json_cursor cursor = sl_json_enter(ids);
    for (sl_json id; sl_json_next_element(&cursor, &id);)
        if (!read_digest(id, SL_ARENA_APPEND(&staging->arena, ancestry->ids, ancestry->count))) return false;
    return ancestry->count > ancestry->starts_at_version_1;
}

bool sl_staging_parse(sl_text text, sl_staging *staging, sl_error *err) {
    sl_json root;
    uint64_t version = 0;
    sl_names runs = {};
    bool ok = sl_json_parse(text, &root) && root.kind == SL_JSON_OBJECT &&
              read_number(find_member(root, "version"), &version);
    if (ok && version > SL_STAGING_VERSION) {
        sl_error_set(err, SL_BAD_ENVIRONMENT, "%s has format version %llu, which is newer than this release's %d",
                     SL_STAGING_MANIFEST, (unsigned long long)version, SL_STAGING_VERSION);
        return sl_fail_hint(err, "Upgrade Sluice to the release that wrote it, or a later one.");
    }
    ok = ok && version > 0 && read_names(find_member(root, "runs"), &staging->arena, &runs);
    staging->run_times = runs.items;
    staging->run_count = (uint32_t)runs.count;
    staging->digest = sl_compute_digest(text.data, text.len);
    if (ok && read_ancestry(root, version, staging) && read_entries(find_member(root, "arrivals"), staging))
        return true;
    sl_error_set(err, SL_BAD_ENVIRONMENT, "%s is corrupt", SL_STAGING_MANIFEST);
    return sl_fail_hint(err, SL_STAGING_RECOVERY_HINT);
}
