#include "stage/formats/xlsx/cell.h"

#include "types/integer_format.h"

/* Advances `pos` past `literal` if it starts there. */
#define CONSUME(pos, literal) (memcmp(pos, literal, sizeof(literal) - 1) == 0 && ((pos) += sizeof(literal) - 1))

enum { MAX_COLUMN_LETTERS = 3, MAX_STYLE_DIGITS = 9 };

/* Consumes a reference such as AB12 and returns its column. Another byte must follow the reference. */
static inline uint32_t parse_cell_reference(const char **cursor) {
    const char *pos = *cursor;
    uint32_t column = 0;
    for (int i = 0; i < MAX_COLUMN_LETTERS && sl_is_letter(*pos); i++) column = column * 26 + (uint32_t)(*pos++ & 0x1F);
    while (sl_is_digit(*pos)) pos++;
    *cursor = pos;
    return column;
}

static inline const char *find_value_end(const char *pos) {
    while (*pos != '<' && *pos != '&' && *pos != '\r' && *pos != '\0' && (*pos != '_' || pos[1] != 'x')) pos++;
    return pos;
}

/* Fast path for the most common cell forms, without a tag search. For others, returns false and consumes nothing. */
static inline bool parse_cell_fast(sl_xml_scanner *xml, sl_xlsx_cell *cell) {
    const char *pos = xml->pos;
    if (!CONSUME(pos, "<c")) return false;
    if (CONSUME(pos, " r=\"") && (!(cell->column = parse_cell_reference(&pos)) || *pos++ != '"')) return false;
    if (CONSUME(pos, " s=\"")) {
        cell->has_style = true;
        for (int i = 0; i < MAX_STYLE_DIGITS && sl_is_digit(*pos); i++)
            cell->style_index = cell->style_index * 10 + (uint32_t)(*pos++ - '0');
        if (*pos++ != '"') return false;
    }
    if (CONSUME(pos, " t=\"")) {
        if (CONSUME(pos, "s\"")) cell->kind = SL_CELL_SHARED;
        else if (CONSUME(pos, "inlineStr\"") || CONSUME(pos, "str\"")) cell->kind = SL_CELL_TEXT;
        else if (CONSUME(pos, "b\"")) cell->kind = SL_CELL_BOOLEAN;
        else if (!CONSUME(pos, "n\"")) return false;
    }
    const char *start = nullptr, *end = nullptr;
    if (CONSUME(pos, "><v>")) {
        end = pos = find_value_end(start = pos);
        if (!CONSUME(pos, "</v></c>")) return false;
    } else if (CONSUME(pos, "><is><t>") || CONSUME(pos, "><is><t xml:space=\"preserve\">")) {
        cell->kind = SL_CELL_TEXT;
        end = pos = find_value_end(start = pos);
        if (!CONSUME(pos, "</t></is></c>")) return false;
    } else if (!CONSUME(pos, "/>")) {
        return false;
    }
    cell->has_value = start;
    if (start) cell->value = sl_make_text(start, (size_t)(end - start));
    xml->pos = pos;
    return true;
}

static bool parse_cell_kind(sl_text type, sl_xlsx_cell_kind *kind) {
    static const struct {
        const char *name;
        sl_xlsx_cell_kind kind;
    } kinds[] = {{"s", SL_CELL_SHARED},  {"n", SL_CELL_NUMBER}, {"str", SL_CELL_TEXT},   {"inlineStr", SL_CELL_TEXT},
                 {"b", SL_CELL_BOOLEAN}, {"e", SL_CELL_TEXT},   {"d", SL_CELL_ISO_DATE}, {"", SL_CELL_NUMBER}};
    for (size_t i = 0; i < SL_COUNT(kinds); i++) {
        *kind = kinds[i].kind;
        if (sl_text_equal(type, sl_text_from_cstr(kinds[i].name))) return true;
    }
    return false;
}

static bool parse_attributes(sl_xml_tag *tag, sl_xlsx_cell *cell) {
    for (sl_text name, value; sl_xml_next_attribute(tag, &name, &value);) {
        const char *pos = value.data;
        if (name.len != 1 || value.len == 0) continue;
        if (*name.data == 'r' && (!(cell->column = parse_cell_reference(&pos)) || pos != value.data + value.len))
            return false;
        cell->has_style |= *name.data == 's';
        if (*name.data == 's' && !sl_parse_index(value, &cell->style_index)) return false;
        if (*name.data == 't' && !parse_cell_kind(value, &cell->kind)) return false;
    }
    return true;
}

static bool parse_content(sl_xml_scanner *xml, sl_buffer *decoded, sl_xlsx_cell *cell) {
    bool has_string = false;
    decoded->len = 0;
    for (sl_xml_tag tag; sl_xml_next_tag(xml, &tag);) {
        if (SL_TAG_IS(tag, "c") || SL_TAG_IS(tag, "row")) {
            cell->is_decoded = true;
            cell->value = sl_buffer_to_text(decoded);
            return tag.kind == SL_TAG_CLOSE && tag.name.len == 1;
        }
        if (tag.kind == SL_TAG_CLOSE) continue;
        cell->has_formula |= SL_TAG_IS(tag, "f");
        if (SL_TAG_IS(tag, "is")) {
            cell->kind = SL_CELL_TEXT;
            cell->has_value = has_string = true;
            decoded->len = 0;
            sl_xml_append_string(xml, &tag, decoded);
        } else if (SL_TAG_IS(tag, "v") && !has_string) {
            cell->has_value = true;
            if (tag.kind == SL_TAG_OPEN) sl_xml_append_text(xml, decoded);
        }
    }
    return false;
}

bool sl_xlsx_next_cell(sl_xml_scanner *xml, sl_buffer *decoded, sl_xlsx_cell *cell) {
    *cell = (sl_xlsx_cell){};
    if (parse_cell_fast(xml, cell)) return true;
    if (CONSUME(xml->pos, "</row>")) return false;
    *cell = (sl_xlsx_cell){};
    for (sl_xml_tag tag; sl_xml_next_tag(xml, &tag);) {
        if (SL_TAG_IS(tag, "row") && tag.kind == SL_TAG_CLOSE) return false;
        if (SL_TAG_IS(tag, "row")) break;
        if (!SL_TAG_IS(tag, "c")) continue;
        if (tag.kind == SL_TAG_CLOSE || !parse_attributes(&tag, cell)) break;
        if (tag.kind == SL_TAG_EMPTY || parse_content(xml, decoded, cell)) return true;
        break;
    }
    xml->malformed = true;
    return false;
}

static bool parse_position(const char *start, const char *end, uint32_t *column, uint32_t *row) {
    const char *pos = start;
    *column = parse_cell_reference(&pos);
    while (start < pos && sl_is_letter(*start)) start++;
    return pos == end && *column > 0 && *column <= SL_MAX_ROW_CELLS &&
           sl_parse_index(sl_make_text(start, (size_t)(end - start)), row);
}

bool sl_xlsx_parse_range(sl_text text, sl_cell_range *range) {
    const char *colon = memchr(text.data, ':', text.len);
    return colon && parse_position(text.data, colon, &range->first_column, &range->first_row) &&
           parse_position(colon + 1, text.data + text.len, &range->last_column, &range->last_row) &&
           range->first_row <= range->last_row && range->first_column <= range->last_column;
}
