#include "stage/formats/html/tables.h"

#include <libxml/HTMLparser.h>
#include <libxml/parserInternals.h>
#include <pthread.h>

#include "stage/formats/row_source_util.h"

/* The limits of spans are those of the HTML standard. */
enum { MAX_COLSPAN = 1000, MAX_ROWSPAN = 65534, MAX_TABLE_DEPTH = 200, MAX_TRAILER_SIZE = 256 };

/* Appended to the input. libxml2 closes open elements at EOF, so only this shows whether the document did. */
#define END_MARKER "sluice-end-of-input"

typedef struct {
    size_t index; /* in sl_html_tables */
    uint32_t row, column, next_column;
    bool in_row, in_cell;
    sl_buffer text;
    uint32_t *last_covered_rows; /* by column index: the last row that a rowspan covers */
    size_t covered_count;
    size_t group_range_index; /* the first merged range of the current row group */
} open_table;

typedef struct {
    sl_html_tables *tables;
    open_table stack[MAX_TABLE_DEPTH];
    size_t depth;
    htmlParserCtxtPtr context;
    const char *exceeded_limit;
    bool has_end_marker, ends_in_table;
} table_parser;

static bool is_name_in_list(const char *name, const char *list) {
    const size_t len = strlen(name);
    for (const char *match = list; len && (match = strstr(match, name)); match++)
        if ((match == list || match[-1] == ' ') && (match[len] == ' ' || !match[len])) return true;
    return false;
}

static const char *find_attribute(const xmlChar **attributes, const char *name) {
    for (; attributes && *attributes; attributes += 2)
        if (strcmp((const char *)attributes[0], name) == 0) return (const char *)attributes[1];
    return nullptr;
}

static uint32_t get_span(const xmlChar **attributes, const char *name, uint32_t zero_span, uint32_t max_span) {
    const char *value = find_attribute(attributes, name);
    char *end = nullptr;
    const long span = value ? strtol(value, &end, 10) : 1;
    if (end == value || span < 0) return 1;
    return span == 0 ? zero_span : (uint32_t)SL_MIN(span, (long)max_span);
}

static void stop_at_limit(table_parser *parser, const char *limit) {
    parser->exceeded_limit = limit;
    xmlStopParser(parser->context);
}

/* Collapses white space, as a browser does. */
static void append_text(open_table *table, sl_text text) {
    sl_buffer *out = &table->text;
    for (uint32_t i = 0; table->in_cell && i < text.len; i++) {
        if (!sl_is_markup_space(text.data[i])) sl_buffer_add_byte(out, text.data[i]);
        else if (out->len > 0 && !sl_is_markup_space(out->data[out->len - 1])) sl_buffer_add_byte(out, ' ');
    }
}

static void append_line_break(open_table *table, bool allows_empty_line) {
    sl_buffer *out = &table->text;
    if (out->len == 0) return;
    out->len -= out->data[out->len - 1] == ' ';
    if (allows_empty_line || out->data[out->len - 1] != '\n') sl_buffer_add_byte(out, '\n');
}

static void end_cell(table_parser *parser, open_table *table) {
    sl_html_table *result = &parser->tables->items[table->index];
    const sl_text text = sl_text_trim(sl_buffer_to_text(&table->text));
    if (text.len > 0)
        *SL_APPEND(result->cells, result->cell_count) =
            (sl_html_cell){.row = table->row,
                           .column = table->column,
                           .text = sl_make_text(sl_arena_strdup(&parser->tables->arena, text), text.len)};
    table->text.len = 0;
    table->in_cell = false;
}

static void start_row(table_parser *parser, open_table *table) {
    end_cell(parser, table);
    table->row++;
    table->next_column = 1;
    table->in_row = true;
}

/* A rowspan ends with its thead, tbody or tfoot. */
static void end_row_group(table_parser *parser, open_table *table) {
    end_cell(parser, table);
    const sl_cell_ranges ranges = parser->tables->items[table->index].merged;
    for (; table->group_range_index < ranges.count; table->group_range_index++) {
        sl_cell_range *range = &ranges.items[table->group_range_index];
        range->last_row = SL_MIN(range->last_row, table->row);
    }
    table->covered_count = 0;
    table->in_row = false;
}

static void start_cell(table_parser *parser, open_table *table, const xmlChar **attributes) {
    end_cell(parser, table);
    if (!table->in_row) start_row(parser, table);
    uint32_t column = table->next_column;
    while (column <= table->covered_count && table->last_covered_rows[column - 1] >= table->row) column++;
    const sl_cell_range range = {.first_row = table->row,
                                 .last_row = table->row + get_span(attributes, "rowspan", MAX_ROWSPAN, MAX_ROWSPAN) - 1,
                                 .first_column = column,
                                 .last_column = column + get_span(attributes, "colspan", 1, MAX_COLSPAN) - 1};
    if (range.last_column > SL_MAX_ROW_CELLS) {
        stop_at_limit(parser, "16384 columns");
        return;
    }
    table->column = column;
    table->next_column = range.last_column + 1;
    table->in_cell = true;
    if (range.last_row == range.first_row && range.last_column == column) return;
    sl_cell_ranges *ranges = &parser->tables->items[table->index].merged;
    *SL_APPEND(ranges->items, ranges->count) = range;
    while (table->covered_count < range.last_column) *SL_APPEND(table->last_covered_rows, table->covered_count) = 0;
    for (uint32_t i = column - 1; i < range.last_column; i++)
        table->last_covered_rows[i] = SL_MAX(table->last_covered_rows[i], range.last_row);
}

static void start_table(table_parser *parser, const xmlChar **attributes) {
    if (parser->depth == MAX_TABLE_DEPTH) {
        stop_at_limit(parser, "200 levels of nested tables");
        return;
    }
    sl_html_tables *tables = parser->tables;
    const char *id = find_attribute(attributes, "id");
    parser->stack[parser->depth++] = (open_table){.index = tables->count};
    *SL_APPEND(tables->items, tables->count) =
        (sl_html_table){.id = id && *id ? sl_arena_copy_string(&tables->arena, id) : nullptr};
}

static void end_table(table_parser *parser) {
    open_table *table = &parser->stack[--parser->depth];
    end_row_group(parser, table);
    sl_buffer_free(&table->text);
    free(table->last_covered_rows);
    if (parser->depth == 0) return;
    open_table *parent = table - 1;
    sl_html_table *result = &parser->tables->items[table->index];
    if (result->cell_count == 1 && parent->in_cell) {
        append_line_break(parent, false);
        sl_buffer_add_text(&parent->text, result->cells[0].text);
        append_line_break(parent, false);
        result->cell_count = 0;
    }
    parser->tables->items[parent->index].has_nested_table |= result->cell_count > 0 || result->has_nested_table;
}

static const char ROW_GROUPS[] = "thead tbody tfoot", BLOCKS[] = "p div li h1 h2 h3 h4 h5 h6 hr dt dd pre blockquote";

static void handle_element_start(void *context, const xmlChar *element, const xmlChar **attributes) {
    table_parser *parser = context;
    const char *name = (const char *)element;
    if (strcmp(name, END_MARKER) == 0) {
        parser->has_end_marker = true;
        parser->ends_in_table = parser->depth > 0;
    }
    if (strcmp(name, "table") == 0) start_table(parser, attributes);
    if (parser->depth == 0) return;
    open_table *table = &parser->stack[parser->depth - 1];
    if (is_name_in_list(name, "td th")) start_cell(parser, table, attributes);
    else if (strcmp(name, "tr") == 0) start_row(parser, table);
    else if (strcmp(name, "br") == 0) append_line_break(table, true);
    else if (is_name_in_list(name, ROW_GROUPS)) end_row_group(parser, table);
    else if (is_name_in_list(name, BLOCKS)) append_line_break(table, false);
}

static void handle_element_end(void *context, const xmlChar *element) {
    table_parser *parser = context;
    const char *name = (const char *)element;
    if (parser->depth == 0) return;
    open_table *table = &parser->stack[parser->depth - 1];
    if (is_name_in_list(name, "td th")) end_cell(parser, table);
    else if (strcmp(name, "tr") == 0) table->in_row = false;
    else if (strcmp(name, "table") == 0) end_table(parser);
    else if (is_name_in_list(name, ROW_GROUPS)) end_row_group(parser, table);
    else if (is_name_in_list(name, BLOCKS)) append_line_break(table, false);
}

static void handle_text(void *context, const xmlChar *text, int len) {
    table_parser *parser = context;
    if (parser->depth > 0)
        append_text(&parser->stack[parser->depth - 1], sl_make_text((const char *)text, (size_t)len));
}

static void ignore_script(void *, const xmlChar *, int) {}

static void run_parser(table_parser *parser, sl_text html) {
    static pthread_once_t initialized = PTHREAD_ONCE_INIT;
    pthread_once(&initialized, xmlInitParser);
    htmlParserCtxtPtr context = parser->context = htmlCreateMemoryParserCtxt(html.data, (int)html.len);
    if (!context) sl_out_of_memory();
    *context->sax = (htmlSAXHandler){.startElement = handle_element_start,
                                     .endElement = handle_element_end,
                                     .characters = handle_text,
                                     .ignorableWhitespace = handle_text,
                                     .cdataBlock = ignore_script};
    context->userData = parser;
    htmlCtxtUseOptions(context, HTML_PARSE_NONET | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING | HTML_PARSE_IGNORE_ENC |
                                    XML_PARSE_HUGE);
    xmlSwitchEncoding(context, XML_CHAR_ENCODING_UTF8);
    htmlParseDocument(context);
    htmlFreeParserCtxt(context);
    while (parser->depth > 0) end_table(parser);
}

static void free_table(sl_html_table *table) {
    free(table->cells);
    free(table->merged.items);
}

bool sl_html_parse_tables(sl_buffer *html, sl_html_tables *tables, sl_error *err) {
    const char *trailer = sl_buffer_to_string(html) + html->len - SL_MIN(html->len, MAX_TRAILER_SIZE);
    const bool has_document_end = strcasestr(trailer, "</html>") || strcasestr(trailer, "</body>");
    sl_buffer_add_string(html, "<" END_MARKER ">");
    table_parser parser = {.tables = tables};
    run_parser(&parser, sl_buffer_to_text(html));
    size_t kept_count = 0;
    for (size_t i = 0; i < tables->count; i++) {
        if (tables->items[i].cell_count > 0) tables->items[kept_count++] = tables->items[i];
        else free_table(&tables->items[i]);
    }
    tables->count = kept_count;
    if (parser.exceeded_limit)
        return sl_fail(err, SL_BAD_DATA, "the web page has over %s, which is the limit", parser.exceeded_limit);
    return (parser.has_end_marker && (!parser.ends_in_table || has_document_end)) ||
           sl_fail_corrupt_archive(err, "the web page ends inside a table, tag or comment");
}

void sl_html_tables_free(sl_html_tables *tables) {
    for (size_t i = 0; i < tables->count; i++) free_table(&tables->items[i]);
    free(tables->items);
    sl_arena_free(&tables->arena);
}
