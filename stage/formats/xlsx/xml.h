/* xml.h: a scanner for the two large lists of a workbook: worksheet rows and shared strings. expat parses the other
 * parts, but cannot parse one document in parallel. This scanner validates only what it needs to parse correctly, since
 * the zip checksum already detects corruption. */
#pragma once
#include "stage/formats/row_source_util.h"

/* SL_BUFFER_PADDING bytes past `end` must be readable. */
typedef struct {
    const char *pos, *end;
    bool malformed; /* the input is not valid XML; scanning has stopped */
} sl_xml_scanner;

typedef enum { SL_TAG_OPEN, SL_TAG_CLOSE, SL_TAG_EMPTY } sl_tag_kind;

typedef struct {
    sl_tag_kind kind;
    sl_text prefix; /* includes the colon; empty if there is none */
    sl_text name;
    const char *attributes, *attributes_end;
} sl_xml_tag;

#define SL_TAG_IS(tag, literal) \
    ((tag).name.len == sizeof(literal) - 1 && memcmp((tag).name.data, literal, sizeof(literal) - 1) == 0)

/* Skips text, comments, CDATA, processing instructions, and each mc:Choice, which requires an extension. Returns false
 * at the end. */
bool sl_xml_next_tag(sl_xml_scanner *xml, sl_xml_tag *tag);
/* *value is not unescaped. Returns false after the last attribute. */
bool sl_xml_next_attribute(sl_xml_tag *tag, sl_text *name, sl_text *value);
/* Returns the value, not unescaped, or an empty text if it is absent. */
sl_text sl_xml_find_attribute(sl_xml_tag tag, sl_text name);
/* `pos` is at `<!` or `<?`. Returns the end of that comment, CDATA or processing instruction, or NULL if it is
 * unterminated. */
const char *sl_xml_skip_markup(const char *pos, const char *end);

/* Whether `text` needs no decoding: it has no entity, _x000D_ escape or CR. */
bool sl_xml_is_literal(sl_text text);
/* Appends the decoded text up to the next tag. The result may contain a NUL or a lone surrogate. */
void sl_xml_append_text(sl_xml_scanner *xml, sl_buffer *out);
/* Consumes the string element (si, is) opened by `start_tag` and appends its text runs, without phonetic runs. */
void sl_xml_append_string(sl_xml_scanner *xml, const sl_xml_tag *start_tag, sl_buffer *out);
