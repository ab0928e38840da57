#include "stage/formats/format_detection.h"

#include <strings.h>

#include "base/memory.h"

static const char SAVE_AS_HINT[] = "Open it in a spreadsheet program and save it as .xlsx or CSV.";
static const char UNPACK_HINT[] = "Unpack it, or pack the exports as .zip or .gz.";
static const char EXPORT_HINT[] =
    "Export the data as CSV, .xlsx or JSON, or set \"convert\" under [source] to a command that converts it.";

#define BYTES(literal) literal, sizeof(literal) - 1

/* File signatures that cannot start delimited text. */
static const struct {
    size_t offset;
    const char *bytes;
    size_t len;
    const char *description, *hint;
} signatures[] = {
    {0, BYTES("%PDF-"), "a PDF document", EXPORT_HINT},
    {0, BYTES("{\\rtf"), "an RTF document", EXPORT_HINT},
    {0, BYTES("\x89PNG"), "a picture", EXPORT_HINT},
    {0, BYTES("\xFF\xD8\xFF"), "a picture", EXPORT_HINT},
    {0, BYTES("GIF89a"), "a picture", EXPORT_HINT},
    {0, BYTES("PAR1\x15"), "a Parquet file", EXPORT_HINT},
    {0, BYTES("ARROW1\0"), "an Arrow file", EXPORT_HINT},
    {0, BYTES("Obj\x01"), "an Avro file", EXPORT_HINT},
    {0, BYTES("SQLite format 3\0"), "a SQLite database", EXPORT_HINT},
    {0, BYTES("PGDMP\x01"), "a PostgreSQL dump", EXPORT_HINT},
    {3, BYTES("\0Standard "), "an Access database", EXPORT_HINT},
    {0, BYTES("\177ELF"), "a program", EXPORT_HINT},
    {0, BYTES("ID;PWXL"), "a SYLK spreadsheet", SAVE_AS_HINT},
    {0, BYTES("7z\xBC\xAF"), "a 7-Zip archive", UNPACK_HINT},
    {0, BYTES("Rar!\x1A"), "a RAR archive", UNPACK_HINT},
    {0, BYTES("\3757zXZ"), "packed with xz", UNPACK_HINT},
    {0, BYTES("\x28\xB5\x2F\xFD"), "packed with zstd", UNPACK_HINT},
    {0, BYTES("\x04\x22\x4D\x18"), "packed with LZ4", UNPACK_HINT},
    {4, BYTES("1AY&SY"), "packed with bzip2", UNPACK_HINT},
    {257, BYTES("ustar\0"), "a tar archive", UNPACK_HINT},
    {257, BYTES("ustar  \0"), "a tar archive", UNPACK_HINT},
    {0, BYTES("PK\7\x08"), "one part of a split archive", UNPACK_HINT},
    {0, BYTES("\x1F\x8B"), "packed with gzip several times over", UNPACK_HINT},
    {0, BYTES("-----BEGIN PGP"), "encrypted with PGP", "Decrypt it first."},
};

static bool fail_unsupported(const char *description, const char *hint, sl_error *err) {
    sl_error_set(err, SL_BAD_DATA, "the file is %s, which cannot be read", description);
    return sl_fail_hint(err, "%s", hint);
}

bool sl_is_gzip(sl_text head) { return sl_text_has_prefix(head, SL_TEXT("\x1F\x8B")); }

bool sl_is_zip(sl_text head) {
    return sl_text_has_prefix(head, SL_TEXT("PK\3\4")) || sl_text_has_prefix(head, SL_TEXT("PK\5\6"));
}

bool sl_has_extension(const char *name, const char *extension) {
    size_t len = strlen(name);
    const size_t suffix_len = strlen(extension);
    if (len > 3 && strcasecmp(name + len - 3, ".gz") == 0) len -= 3;
    return len >= suffix_len && strncasecmp(name + len - suffix_len, extension, suffix_len) == 0;
}

/* Legacy .xls and encrypted .xlsx files both use the compound file format. */
static bool is_compound_file(sl_text head) { return sl_text_has_prefix(head, SL_TEXT("\xD0\xCF\x11\xE0")); }

/* May miss one, since the compound file's directory may lie beyond `head`. */
static bool is_encrypted_workbook(sl_text head) {
    return is_compound_file(head) && memmem(head.data, head.len, BYTES("E\0n\0c\0r\0y\0p\0t"));
}

static const char *skip_space(const char *pos) { return pos + strspn(pos, " \t\r\n"); }

typedef enum { NO_MARKUP, SPREADSHEET_MARKUP, HTML_MARKUP, XML_MARKUP } markup_type;

static markup_type detect_markup(const char *text) {
    static const char *const html[] = {"<!doctype html", "<html",  "<table", "<body",
                                       "<head>",         "<meta ", "<div",   "<style"};
    if (*text != '<') return NO_MARKUP;
    const size_t tag_end = strcspn(text, ">"), first_cell_end = strcspn(text, ",;\t|");
    if (text[tag_end] && first_cell_end == tag_end + 1 && text[first_cell_end] && text[first_cell_end] != '\t')
        return NO_MARKUP; /* <TICKER>,<DATE> */
    if (strstr(text, "<Workbook") || strstr(text, ":Workbook ") || strstr(text, "Excel.Sheet\"?>"))
        return SPREADSHEET_MARKUP;
    const bool has_declaration = strncmp(text, BYTES("<?xml")) == 0;
    if (has_declaration && !strcasestr(text, "<html") && !strcasestr(text, "<td")) return XML_MARKUP;
    for (size_t i = 0; i < SL_COUNT(html); i++)
        if (strcasestr(text, html[i])) return HTML_MARKUP;
    return has_declaration || (first_cell_end > tag_end + 1 && strstr(text, "</")) ? XML_MARKUP : NO_MARKUP;
}

static bool has_json_extension(const char *name) {
    return sl_has_extension(name, ".json") || sl_has_extension(name, ".jsonl") || sl_has_extension(name, ".ndjson");
}

/* A header such as `[Order ID],[Name]` or `{id},{name}` is not JSON. */
static bool has_json_start(const char *text, const char *name) {
    const char *inner = *text ? skip_space(text + 1) : text;
    if (*text == '[' && *inner == ']' && !*skip_space(inner + 1)) return true;
    const char *object = *text == '[' ? inner : text;
    if (*object == '{' && *skip_space(object + 1) == '"') return true;
    return has_json_extension(name) && (*text == '[' || *text == '{' || strstr(text, "\n{\""));
}

static bool is_control_byte(uint8_t byte) {
    return ((uint8_t)(byte - 1) < ' ' - 1) & ((uint8_t)(byte - '\t') > '\r' - '\t');
}

/* About 10% of random bytes are control characters. NULs are not counted: UTF-16 and corrupt text contain them. */
static bool is_binary(sl_text head) {
    if (sl_text_has_prefix(head, SL_TEXT("\xFF\xFE")) || sl_text_has_prefix(head, SL_TEXT("\xFE\xFF"))) return false;
    uint32_t control_mask = 0, count = 0;
    for (size_t i = 0; i < head.len; i++) count += is_control_byte((uint8_t)head.data[i]);
    if (count < head.len / 25) return false;
    for (size_t i = 0; i < head.len; i++)
        if (is_control_byte((uint8_t)head.data[i])) control_mask |= UINT32_C(1) << head.data[i];
    return __builtin_popcount(control_mask) >= 8;
}

/* Copies `head` into `text` as a C string without zero bytes (UTF-16). Returns its start after BOMs and whitespace. */
static const char *strip_bom_and_nuls(sl_text head, char text[SL_PEEK_SIZE + 1]) {
    size_t len = SL_MIN(head.len, (uint32_t)SL_PEEK_SIZE);
    const char *first_nul = memchr(head.data, '\0', len);
    if (first_nul) len = (size_t)(first_nul - head.data);
    memcpy(text, head.data, len);
    for (size_t i = len; i < head.len && len < SL_PEEK_SIZE; i++)
        if (head.data[i]) text[len++] = head.data[i];
    text[len] = '\0';
    return skip_space(text + strspn(text, "\xEF\xBB\xBF\xFE\xFF"));
}

bool sl_require_text(sl_text head, const char *name, sl_error *err) {
    if (is_encrypted_workbook(head))
        return fail_unsupported("a workbook that is protected by a password",
                                "Open it in a spreadsheet program and save it as .xlsx with no password.", err);
    for (size_t i = 0; i < SL_COUNT(signatures); i++)
        if (head.len >= signatures[i].offset + signatures[i].len &&
            memcmp(head.data + signatures[i].offset, signatures[i].bytes, signatures[i].len) == 0)
            return fail_unsupported(signatures[i].description, signatures[i].hint, err);
    char buffer[SL_PEEK_SIZE + 1];
    const char *text = strip_bom_and_nuls(head, buffer);
    if (strncasecmp(text, BYTES("MIME-Version:")) == 0)
        return fail_unsupported("a web archive (MHTML)", SAVE_AS_HINT, err);
    if (detect_markup(text) != NO_MARKUP) return fail_unsupported("an XML document", EXPORT_HINT, err);
    if (!has_json_start(text, name) && has_json_extension(name) && (strstr(text, "\n[") || strstr(text, "\n{")))
        return fail_unsupported("JSON with a comment or other text before it", "Remove all that is not JSON.", err);
    return !is_binary(head) || fail_unsupported("binary data of an unknown kind", EXPORT_HINT, err);
}

bool sl_is_html(sl_text head, const char *name) {
    char buffer[SL_PEEK_SIZE + 1];
    const char *text = strip_bom_and_nuls(head, buffer);
    return detect_markup(text) == HTML_MARKUP ||
           (*text == '<' && (sl_has_extension(name, ".html") || sl_has_extension(name, ".htm")));
}

const sl_spreadsheet_type *sl_detect_spreadsheet_type(sl_text head, const sl_archive *archive) {
    static const sl_spreadsheet_type xls = {"xls", "Gnumeric_Excel:excel", false},
                                     ods = {"ods", "Gnumeric_OpenCalc:openoffice", false},
                                     spreadsheetml = {"spreadsheetml", "Gnumeric_Excel:excel_xml", true};
    if (archive) return sl_archive_find_entry(archive, "META-INF/manifest.xml") >= 0 ? &ods : nullptr;
    if (is_compound_file(head)) return is_encrypted_workbook(head) ? nullptr : &xls;
    /* The first record of BIFF 2, 3, 4, 5 and 8, without a compound file around it. */
    static const char records[][5] = {"\x09\0\x04\0", "\x09\x02\x06\0", "\x09\x04\x06\0", "\x09\x08\x08\0",
                                      "\x09\x08\x10\0"};
    for (size_t i = 0; i < SL_COUNT(records); i++)
        if (sl_text_has_prefix(head, sl_make_text(records[i], sizeof *records - 1))) return &xls;
    char buffer[SL_PEEK_SIZE + 1];
    return detect_markup(strip_bom_and_nuls(head, buffer)) == SPREADSHEET_MARKUP ? &spreadsheetml : nullptr;
}

bool sl_is_json(sl_text head, const char *name) {
    char buffer[SL_PEEK_SIZE + 1];
    sl_error ignored;
    return has_json_start(strip_bom_and_nuls(head, buffer), name) && sl_require_text(head, name, &ignored);
}

/* The archive entry that identifies each document type. */
static const struct {
    const char *entry, *description, *hint;
} documents[] = {
    {"xl/workbook.bin", "a binary Excel workbook (.xlsb)", SAVE_AS_HINT},
    {"word/document.xml", "a Word document", EXPORT_HINT},
    {"ppt/presentation.xml", "a PowerPoint presentation", EXPORT_HINT},
    {"META-INF/manifest.xml", "an OpenDocument file (.ods)", SAVE_AS_HINT},
    {"Index/Document.iwa", "an Apple Numbers or Pages document", "In Numbers, choose File, Export To, Excel or CSV."},
};

static bool has_package_parts(const sl_archive *archive) {
    return sl_archive_find_entry(archive, "_rels/.rels") >= 0 || sl_archive_find_entry(archive, "xl/workbook.xml") >= 0;
}

bool sl_is_document(const sl_archive *archive) {
    for (size_t i = 0; i < SL_COUNT(documents); i++)
        if (sl_archive_find_entry(archive, documents[i].entry) >= 0) return true;
    return has_package_parts(archive);
}

bool sl_require_workbook(const sl_archive *archive, sl_error *err) {
    for (size_t i = 0; i < SL_COUNT(documents); i++)
        if (sl_archive_find_entry(archive, documents[i].entry) >= 0)
            return fail_unsupported(documents[i].description, documents[i].hint, err);
    return has_package_parts(archive) ||
           fail_unsupported("an archive inside an archive", "Unpack the outer one, and supply the files that it holds.",
                            err);
}
