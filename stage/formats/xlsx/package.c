#include "stage/formats/xlsx/package.h"

#include <expat.h>

#include "stage/formats/sheet_selection.h"

/* Excel's own limits are 65,490 styles and a few hundred formats. */
enum { MAX_RELATIONSHIPS = 16384, MAX_STYLES = 1 << 22, MAX_FORMAT_ID = 1 << 16 };
enum { BLOCK_SIZE = 64 << 10, MAX_TAG_SIZE = 4 << 20, MAX_DEPTH = 200 };

typedef struct {
    const char *id, *kind, *path;
} relationship;

typedef struct package_reader package_reader;
typedef void element_handler(package_reader *r, const char *name, const char **attributes);

struct package_reader {
    sl_archive *archive;
    sl_arena *arena;
    sl_package *package;
    XML_Parser parser;
    element_handler *handler;
    const char *error;
    int depth;
    int alternate_depth;  /* the open AlternateContent and Fallback elements, which `depth` does not count */
    int skipped_depth;    /* the open elements from a Choice inwards */
    size_t unparsed_size; /* bytes read since the last start tag */
    sl_text directory;    /* base of relative targets, with a trailing slash */
    relationship *relationships;
    size_t relationship_count;
    sl_number_style *formats; /* indexed by format id, below format_count */
    size_t format_count;
    enum { IN_OTHER, IN_FORMATS, IN_CELL_STYLES } section;
};

static const char *get_suffix(const char *text, char separator) {
    const char *match = strrchr(text, separator);
    return match ? match + 1 : text;
}

/* Looks up `name`, ignoring namespace prefixes. Returns "" if it is absent. */
static const char *get_attribute(const char **attributes, const char *name) {
    for (; *attributes; attributes += 2)
        if (strcmp(get_suffix(*attributes, ':'), name) == 0) return attributes[1];
    return "";
}

static bool is_true(const char *value) { return strcmp(value, "1") == 0 || strcmp(value, "true") == 0; }

static void abort_parse(package_reader *r, const char *error) {
    r->error = error;
    XML_StopParser(r->parser, XML_FALSE);
}

static bool is_alternate_wrapper(const char *name) {
    return strcmp(name, "AlternateContent") == 0 || strcmp(name, "Fallback") == 0;
}

/* Each mc:Choice requires an extension, so the mc:Fallback takes the position of its mc:AlternateContent. */
static void handle_element_start(void *context, const char *qualified_name, const char **attributes) {
    package_reader *r = context;
    const char *name = get_suffix(qualified_name, ':');
    r->unparsed_size = 0;
    if (r->depth + r->alternate_depth + r->skipped_depth >= MAX_DEPTH) {
        abort_parse(r, "one of its parts is nested too deeply");
    } else if (r->skipped_depth > 0 || strcmp(name, "Choice") == 0) {
        r->skipped_depth++;
    } else if (is_alternate_wrapper(name)) {
        r->alternate_depth++;
    } else {
        r->depth++;
        r->handler(r, name, attributes);
    }
}

static void handle_element_end(void *context, const char *qualified_name) {
    package_reader *r = context;
    if (r->skipped_depth > 0) r->skipped_depth--;
    else if (is_alternate_wrapper(get_suffix(qualified_name, ':'))) r->alternate_depth--;
    else r->depth--;
}

static void handle_doctype(void *context, const char *, const char *, const char *, int) {
    abort_parse(context, "one of its parts has a DOCTYPE, which a workbook may not have");
}

static bool parse_stream(package_reader *r, sl_byte_stream *stream, sl_error *err) {
    for (size_t read_size = BLOCK_SIZE; read_size == BLOCK_SIZE;) {
        void *block = XML_GetBuffer(r->parser, BLOCK_SIZE);
        if (!block) sl_out_of_memory();
        if (!sl_stream_read(stream, block, BLOCK_SIZE, &read_size, err)) return false;
        r->unparsed_size += read_size;
        if (r->unparsed_size > MAX_TAG_SIZE ||
            XML_ParseBuffer(r->parser, (int)read_size, read_size < BLOCK_SIZE) != XML_STATUS_OK)
            return sl_fail_corrupt_archive(err, r->error ? r->error : "one of its parts is not valid XML");
    }
    return true;
}

/* A missing part is treated as empty. */
static bool read_part(package_reader *r, const char *path, element_handler *handler, sl_error *err) {
    const int64_t entry_index = sl_archive_find_entry(r->archive, path);
    if (entry_index < 0) return true;
    sl_byte_stream *stream = sl_archive_open_entry(r->archive, (size_t)entry_index, err);
    if (!stream) return false;
    if (!(r->parser = XML_ParserCreate(nullptr))) sl_out_of_memory();
    r->handler = handler;
    XML_SetUserData(r->parser, r);
    XML_SetElementHandler(r->parser, handle_element_start, handle_element_end);
    XML_SetStartDoctypeDeclHandler(r->parser, handle_doctype);
    const bool ok = parse_stream(r, stream, err);
    XML_ParserFree(r->parser);
    sl_stream_free(stream);
    return ok;
}

static const char *resolve_target(const package_reader *r, const char *target) {
    sl_text directory = r->directory;
    if (*target == '/') return sl_arena_copy_string(r->arena, target + 1);
    if (strncmp(target, "./", 2) == 0) target += 2;
    for (; strncmp(target, "../", 3) == 0 && directory.len > 0; target += 3) {
        const char *slash = memrchr(directory.data, '/', directory.len - 1);
        directory.len = slash ? (uint32_t)(slash + 1 - directory.data) : 0;
    }
    return sl_arena_printf(r->arena, "%.*s%s", SL_TEXT_ARGS(directory), target);
}

static void handle_relationship(package_reader *r, const char *name, const char **attributes) {
    if (strcmp(name, "Relationship") != 0) return;
    if (r->relationship_count == MAX_RELATIONSHIPS) abort_parse(r, "it lists too many parts");
    *SL_APPEND(r->relationships, r->relationship_count) =
        (relationship){.id = sl_arena_copy_string(r->arena, get_attribute(attributes, "Id")),
                       .kind = sl_arena_copy_string(r->arena, get_suffix(get_attribute(attributes, "Type"), '/')),
                       .path = resolve_target(r, get_attribute(attributes, "Target"))};
}

static const char *find_part_path(const package_reader *r, const char *kind, const char *default_path) {
    for (size_t i = 0; i < r->relationship_count; i++)
        if (strcmp(r->relationships[i].kind, kind) == 0) return r->relationships[i].path;
    return default_path;
}

static void add_sheet(package_reader *r, const char **attributes) {
    const char *id = get_attribute(attributes, "id"), *state = get_attribute(attributes, "state");
    const relationship *rel = nullptr;
    for (size_t i = 0; i < r->relationship_count && !rel; i++)
        if (strcmp(r->relationships[i].id, id) == 0) rel = &r->relationships[i];
    if (rel ? strcmp(rel->kind, "worksheet") != 0 : !*id) return; /* a chart, a dialog or a macro */
    const int64_t entry_index = rel ? sl_archive_find_entry(r->archive, rel->path) : -1;
    if (entry_index < 0) abort_parse(r, "one of its sheets is missing");
    else if (r->package->sheet_count == SL_MAX_SHEETS) abort_parse(r, "it lists over 4096 sheets, which is the limit");
    else
        *SL_ARENA_APPEND(r->arena, r->package->sheets, r->package->sheet_count) =
            (sl_sheet_part){.name = sl_arena_copy_string(r->arena, get_attribute(attributes, "name")),
                            .entry_index = (size_t)entry_index,
                            .hidden = *state && strcmp(state, "visible") != 0};
}

static void handle_workbook_element(package_reader *r, const char *name, const char **attributes) {
    sl_package *package = r->package;
    if (r->depth == 3 && strcmp(name, "sheet") == 0) add_sheet(r, attributes);
    if (r->depth != 2) return; /* extensions reuse these names */
    if (strcmp(name, "workbookPr") == 0)
        package->number_system.date1904 = is_true(get_attribute(attributes, "date1904"));
    if (strcmp(name, "calcPr") == 0) package->needs_calculation = is_true(get_attribute(attributes, "fullCalcOnLoad"));
    /* Libraries, which write every digit, identify themselves as Excel 2007 (version 4). */
    if (strcmp(name, "fileVersion") == 0)
        package->number_system.rounds_long_numbers = strtol(get_attribute(attributes, "lastEdited"), nullptr, 10) > 4;
}

static void define_format(package_reader *r, uint32_t id, const char *code) {
    while (r->format_count <= id) {
        const sl_number_style builtin = sl_get_builtin_number_style((uint32_t)r->format_count);
        *SL_APPEND(r->formats, r->format_count) = builtin;
    }
    r->formats[id] = sl_parse_number_format(code, r->arena);
}

static void handle_style_element(package_reader *r, const char *name, const char **attributes) {
    if (r->depth == 2)
        r->section = strcmp(name, "numFmts") == 0   ? IN_FORMATS
                     : strcmp(name, "cellXfs") == 0 ? IN_CELL_STYLES
                                                    : IN_OTHER;
    const bool is_format = r->section == IN_FORMATS && strcmp(name, "numFmt") == 0;
    if (!is_format && (r->section != IN_CELL_STYLES || strcmp(name, "xf") != 0)) return;
    const uint32_t id = (uint32_t)strtoul(get_attribute(attributes, "numFmtId"), nullptr, 10);
    if (is_format ? id >= MAX_FORMAT_ID : r->package->style_count == MAX_STYLES)
        abort_parse(r, "it lists too many styles");
    else if (is_format) define_format(r, id, get_attribute(attributes, "formatCode"));
    else
        *SL_ARENA_APPEND(r->arena, r->package->styles, r->package->style_count) =
            id < r->format_count ? r->formats[id] : sl_get_builtin_number_style(id);
}

static bool read_parts(package_reader *r, sl_error *err) {
    if (!read_part(r, "_rels/.rels", handle_relationship, err)) return false;
    const char *workbook = find_part_path(r, "officeDocument", "xl/workbook.xml"), *name = get_suffix(workbook, '/');
    r->directory = sl_make_text(workbook, (size_t)(name - workbook));
    r->relationship_count = 0;
    const char *rels_path = sl_arena_printf(r->arena, "%.*s_rels/%s.rels", SL_TEXT_ARGS(r->directory), name);
    if (!read_part(r, rels_path, handle_relationship, err) || !read_part(r, workbook, handle_workbook_element, err))
        return false;
    if (r->package->sheet_count == 0) return sl_fail_corrupt_archive(err, "it has no sheet of cells");
    r->package->strings_entry_index =
        sl_archive_find_entry(r->archive, find_part_path(r, "sharedStrings", "xl/sharedStrings.xml"));
    return read_part(r, find_part_path(r, "styles", "xl/styles.xml"), handle_style_element, err);
}

bool sl_package_read(sl_archive *archive, sl_arena *arena, sl_package *package, sl_error *err) {
    *package = (sl_package){};
    package_reader r = {.archive = archive, .arena = arena, .package = package, .directory = SL_TEXT("")};
    const bool ok = read_parts(&r, err);
    free(r.relationships);
    free(r.formats);
    return ok;
}
