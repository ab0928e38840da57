#include "container_fixtures.h"
#include "stage/formats/xlsx/number_format.h"
#include "test.h"

static sl_buffer bytes, actual;

#define SHEET(rows) "<?xml version='1.0'?><worksheet><cols/><sheetData>" rows "</sheetData><rowBreaks/></worksheet>"
#define ROW(cells) SHEET("<row r=\"1\">" cells "</row>")
#define TEXT(text) "<c t=\"inlineStr\"><is><t>" text "</t></is></c>"

static void test_numbers_are_converted_by_cell_format(void **state) {
    enum { DATE_1904 = 1, BY_EXCEL = 2 };
    static const struct {
        const char *stored, *format, *expected; /* # prefixes a native value */
        int system;
    } cases[] = {
        {"12", "General", "#12"},
        {"0.30000000000000004", "General", "#0.3"},
        {"49.899999999999999", "0.00", "#49.9"},
        {"-99.999999999999986", "", "#-100"},
        {"1234.5678", "#,##0.00", "#1234.5678"},
        {"0.15", "0%", "#0.15"},
        {"17850.0", "General", "#17850"},
        {"-0", "General", "#0"},
        {" +.50 ", "General", "#0.5"},
        {"7.0000000000000007E-2", "General", "#0.07"},
        {"7.891234567895E12", "0.00E+00", "#7891234567895"},
        {"5.5511151231257827E-17", "General", "#5.55111512312578E-17"},
        {"1E+300", "General", "#1E+300"},
        {"1234567890123456789", "General", "#1234567890123456789"},
        {"1234567890123450", "0", "#1234567890123450"},
        {"1.234567890123456E15", "0", "#1234567890123456"},
        {"1234567890123450", "0", "#1.23456789012345E+15", BY_EXCEL},
        {"1.23456789012345E+17", "0", "#1.23456789012345E+17"},
        {"NaN", "General", "NaN"},
        {"2134", "00000", "02134"},
        {"0", "000", "000"},
        {"123456", "00000", "#123456"},
        {"1310100", "00000\\-000", "01310100"},
        {"1234567890", "000\".\"000\".\"000\\-00", "01234567890"},
        {"1234567890", "000.000.000-00", "01234567890"},
        {"2.5", "00000", "#2.5"},
        {"-7", "000", "#-7"},
        {"7", "00.00", "#7"},
        {"7", "[Red]0;[Blue]d", "#7"},
        {"7", "[$CHF]\\ #,##0.00", "#7"},
        {"7", "_-\"R$\"\\ * #,##0.00_-", "#7"},
        {"7", "0 \"days\"", "#7"},
        {"7", "0.0 m", "#7"},
        {"7", "General\\ \"h\"", "#7"},
        {"7", "Standard", "#7"},
        {"7", "@", "#7"},
        {"45322", "dd/mm/yyyy", "#2024-01-31"},
        {"45322", "[$-416]MMM\\-YY;@", "#2024-01-31"},
        {"45322", "mmmm", "#2024-01-31"},
        {"45322", "m/d/yy h:mm", "#2024-01-31 00:00:00"},
        {"45322.5", "yyyy-mm-dd", "#2024-01-31 12:00:00"},
        {"43860", "yyyy-mm-dd", "#2024-01-31", DATE_1904},
        {"0", "yyyy-mm-dd", "#1904-01-01", DATE_1904},
        {"42488.479166666664", "d/m/y h:mm AM/PM", "#2016-04-28 11:30:00"},
        {"45322.999999999993", "d/m/y h:mm", "#2024-02-01 00:00:00"},
        {"1", "d/m/y", "#1900-01-01"},
        {"59", "d/m/y", "#1900-02-28"},
        {"60", "d/m/y", "1900-02-29"},
        {"61", "d/m/y", "#1900-03-01"},
        {"0", "d/m/y", "1900-01-00"},
        {"-1.25", "d/m/y", "#1899-12-28 18:00:00"},
        {"2958465", "d/m/y", "#9999-12-31"},
        {"2958466", "d/m/y", "#2958466"},
        {"20240131", "d/m/y", "#20240131"},
        {"0.75", "h:mm", "#18:00:00"},
        {"1.4467592592592593E-5", "mm:ss.00", "#00:00:01.25"},
        {"45356.5", "yyyy-mm-dd hh:mm:00", "#2024-03-05 12:00:00"},
        {"45356", "[$-407]dd.mm.20yy;@", "#2024-03-05"},
        {"45356", "[=0]\"\";dd/mm/yyyy", "#2024-03-05"},
        {"0", "dd/mm/yyyy;;", ""},
        {"2134", "[<=99999]00000;00000-0000", "02134"},
        {"21340001", "[<=99999]00000;00000-0000", "021340001"},
        {"612", "\"0\"#", "0612"},
        {"1.5", "[h]:mm", "36:00:00"},
        {"-5", "[mm]:ss", "-120:00:00"},
    };
    sl_arena arena = {};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        const sl_number_system system = {cases[i].system & DATE_1904, cases[i].system & BY_EXCEL};
        const sl_text text = sl_format_xlsx_number(sl_text_from_cstr(cases[i].stored),
                                                   sl_parse_number_format(cases[i].format, &arena), system, &arena);
        const char *rendered =
            sl_arena_printf(&arena, "%s%.*s", text.flags & SL_TEXT_NATIVE ? "#" : "", SL_TEXT_ARGS(text));
        if (strcmp(rendered, cases[i].expected) != 0)
            fail_msg("%s as %s: %s", cases[i].stored, cases[i].format, rendered);
    }
    sl_arena_free(&arena);
}

static void test_decimal_round_trips_through_double(void **state) {
    uint64_t seed = 3;
    sl_arena arena = {};
    for (int iteration = 0; iteration < 20000; iteration++, sl_arena_reset(&arena)) {
        const char *entered =
            sl_arena_printf(&arena, "%d.%0*d%d", (int)next_random(&seed, iteration % 2 ? 99999999 : 3),
                            (int)next_random(&seed, 7), (int)next_random(&seed, 999), 1 + (int)next_random(&seed, 9));
        const char *stored = sl_arena_printf(&arena, iteration % 3 ? "%.17g" : "%.16E", strtod(entered, nullptr));
        const sl_text text =
            sl_format_xlsx_number(sl_text_from_cstr(stored), (sl_number_style){}, (sl_number_system){}, &arena);
        if (!sl_text_equal(text, sl_text_from_cstr(entered)))
            fail_msg("%s, stored as %s: %.*s", entered, stored, SL_TEXT_ARGS(text));
    }
    sl_arena_free(&arena);
}

static void assert_rendering(const workbook_parts *workbook, sl_member_options options, const char *expected) {
    bytes.len = 0;
    append_workbook(&bytes, workbook, ZIP_CM_DEFLATE);
    static const size_t chunk_sizes[] = {0, 1, 7, 50};
    for (size_t i = 0; i < SL_COUNT(chunk_sizes); i++) {
        options.chunk_size = chunk_sizes[i];
        options.thread_count = 1 + i % 3;
        if (!matches_rendering(render_export(sl_buffer_to_text(&bytes), ".xlsx", options, &actual), expected))
            fail_msg("chunk size %zu: %.300s\nexpected %.300s\n     got %.300s", chunk_sizes[i],
                     workbook->sheets[0].data, expected, actual.data);
    }
}

static void test_all_cell_representations_parse(void **state) {
    static const struct {
        const char *sheet, *expected, *properties;
    } cases[] = {
        {"<worksheet><sheetData/></worksheet>", ""},
        {"<worksheet><cols></cols></worksheet>", ""},
        {SHEET("<row r='1'><c r='A1'><v>1</v></c></row><row r='1'><c r='B1'><v>2</v></c></row><!-- <row r='9'> -->"
               "<row r='1'><c><v>3</v></c></row><row r='2'/><row r='2'><c r='B2'><v>4</v></c></row>"),
         "1:#1|#2|#3\n2:|#4\n"},
        {SHEET("<row><mc:AlternateContent><mc:Choice><c><v>1</v></c></mc:Choice><mc:Fallback><c><v>2</v></c>"
               "</mc:Fallback></mc:AlternateContent></row>"),
         "1:#2\n"},
        {SHEET("<row r=\"3\"><c r=\"B3\"><v>1</v></c><c><v>2</v></c><c r=\"E3\" "
               "s=\"1\"/></row><row/><row><c><v>3</v></c></row>"),
         "3:|#1|#2\n5:#3\n"},
        {ROW("<c r=\"C1\"><v>3</v></c><c r=\"A1\"><v>1</v></c>"), "1:#1||#3\n"},
        {ROW("<c r=\"A1\"><v>1</v></c><c r=\"A1\"><v>2</v></c>"), "1!2\n"},
        {"<x:w><x:sheetData>\n <x:row spans='1:2' r = '2'>\n <x:c t='s' r='b2'> <x:v>0</x:v> </x:c></x:row "
         "></x:sheetData></x:w>",
         "2:|plain\n"},
        {ROW("<c t=\"s\"><v>1</v></c><c t=\"s\"><v>2</v></c><c t=\"s\"><v>3</v></c><c t=\"s\"><v>4</v></c>"),
         "1:rich text||東京|a&b\n"},
        {ROW("<c t=\"inlineStr\"><is><r><t>a</t></r><r><rPr><b/></rPr><t> b</t></r></is></c>" TEXT("007")),
         "1:a b|007\n"},
        {ROW(TEXT("&lt;&#233;&#x1F600;&#xD83D;&#xDE00;&quot;") TEXT("a_x000D_\r\nb_x005F_x000D_ _xyz_")),
         "1:<é😀😀\"|a\r\nb_x000D_ _xyz_\n"},
        {SHEET("<row>" TEXT("<![CDATA[<row>&amp;</sheetData>]]>!") "</row><!-- <row> --><row>" TEXT("b") "</row>"),
         "1:<row>&amp;</sheetData>!\n2:b\n"},
        {ROW("<c t=\"b\"><v>1</v></c><c t=\"b\"><v>0</v></c><c t=\"e\"><f>1/0</f><v>#DIV/0!</v></c>"),
         "1:#true|#false|#DIV/0!\n"},
        {ROW("<c><f t=\"shared\" si=\"0\"/><v>0</v></c><c t=\"str\"><f>IF(A1&gt;0,1,\"\")</f><v></v></c><c "
             "t=\"str\"><f>A1</f><v>x</v></c>"),
         "1:#0||x\n"},
        {ROW("<c><v>1</v></c><c r=\"AB1\"><f>A1</f><v/></c><c><f>A1</f></c>"),
         "1:#1\nwarned: the workbook stores no result, or only a 0 in its place, for 2 formulas, from cell AB1 on\n"},
        {ROW("<c><f>B1</f><v>0</v></c>"),
         "1:#0\nwarned: the workbook stores no result, or only a 0 in its place, for 1 formula, from cell A1 on\n",
         "<calcPr fullCalcOnLoad='1'/>"},
        {ROW("<c s=\"1\"><v>45322</v></c><c s=\"2\"><v>42</v></c><c s=\"3\"><v>42</v></c><c s=\"9\"><v>42</v></c>"),
         "1:#2024-01-31|00042|#42|#42\n"},
        {ROW("<c s=\"1\"><v>43860</v></c>"), "1:#2024-01-31\n",
         "<workbookPr date1904='true'/><ext><x15:workbookPr/></ext>"},
        {ROW("<c><v>4111111111111110</v></c>"), "1:#4.11111111111111E+15\n",
         "<fileVersion appName='xl' lastEdited='7'/>"},
        {ROW("<c t=\"d\" s=\"1\"><v>2024-01-31T00:00:00</v></c><c t=\"d\"><v>2024-01-31T10:00:00Z</v></c>"),
         "1:2024-01-31|2024-01-31 10:00:00Z\n"},
        {SHEET("<row>" TEXT("a") TEXT("\xE9") "</row><row>" TEXT("_xD83D_") "</row><row>" TEXT("b") "</row>"),
         "1!a,\xE9\n2!\xED\xA0\xBD\n3:b\n"},
        {ROW("<c t=\"s\"><v>5</v></c>"), "held 1: a text that is missing"},
        {ROW("<c r=\"XFE1\"><v>5</v></c>"), "held 1: past the last column"},
        {ROW("<c t=\"new\"><v>5</v></c>"), "held 1: not valid XML"},
        {SHEET("<row><c><v>1</v></row><row><c><v>2</v></c></row>"), "held 1: not valid XML"},
        {SHEET("<row><c><v>1</v></c><row><c><v>2</v></c></row>"), "held 1: not valid XML"},
        {"<worksheet><sheetData><row><c><v>1</v></c></row>", "held 0: ends too early"},
        {"", "held 0: ends too early"},
        {ROW(""), "held 0: not valid XML", "<open>"},
    };
    workbook_parts workbook = {
        .strings = SL_TEXT(
            "<sst><si><t>plain</t></si><si><r><t>rich</t></r><r><t xml:space=\"preserve\"> "
            "text</t></r></si><si><t/></si>"
            "<si><t>東京</t><rPh sb=\"0\"><t>トウキョウ</t></rPh><phoneticPr/></si><si><t>a&amp;b</t></si></sst>"),
        .styles = SL_TEXT("<styleSheet><numFmts><numFmt numFmtId='164' formatCode='00000'/><numFmt numFmtId='15' "
                          "formatCode='0.0'/></numFmts>"
                          "<cellStyleXfs><xf numFmtId='14'/></cellStyleXfs><cellXfs><xf/><xf numFmtId='14'/><xf "
                          "numFmtId='164'/><xf numFmtId='15'/></cellXfs>"
                          "<dxfs><dxf><numFmt numFmtId='164' formatCode='d'/></dxf></dxfs></styleSheet>")};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        workbook.sheets[0] = sl_text_from_cstr(cases[i].sheet);
        workbook.properties = cases[i].properties;
        assert_rendering(&workbook, (sl_member_options){}, cases[i].expected);
    }
}

static void test_skipped_nonempty_sheet_is_reported(void **state) {
    static const char orders[] = ROW(TEXT("Order ID") TEXT("Units")), notes[] = ROW(TEXT("Notes")),
                      blank[] = ROW("<c s=\"1\"/>" TEXT(" "));
    static const char *names[] = {"order_id", "units"};
    static const struct {
        const char *sheets[MAX_SHEETS], *expected, *sheet_option;
        unsigned hidden_mask;
        bool no_names;
    } cases[] = {
        {{blank, orders, blank}, "1:Order ID|Units\n"},
        {{notes, orders}, "1:Order ID|Units\nwarned: only the sheet \"Two\" was read, not \"One\"\n"},
        {{orders, orders},
         "1:Order ID|Units\nwarned: only the sheet \"Two\" was read, not \"One\" (hidden)\n",
         .hidden_mask = 1},
        {{blank, notes}, "1:Notes\n", .hidden_mask = 2},
        {{notes, orders}, "1:Notes\nwarned: only the sheet \"One\" was read, not \"Two\"\n", .no_names = true},
        {{orders, blank, orders},
         "held 0: 2 filled sheets, and nothing says which to read: \"One\", \"Three\" (Add `sheet = One`"},
        {{notes, notes}, "held 0: nothing says which"},
        {{orders, notes}, "1:Notes\n", "two", .hidden_mask = 2},
        {{orders, notes}, "1:Notes\n", "2"},
        {{orders, notes}, "held 0: Did you mean `sheet = Two`?", "Twoo"},
        {{orders, notes}, "held 0: no sheet named", "3"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        workbook_parts workbook = {.hidden_mask = cases[i].hidden_mask};
        for (size_t n = 0; n < MAX_SHEETS && cases[i].sheets[n]; n++)
            workbook.sheets[n] = sl_text_from_cstr(cases[i].sheets[n]);
        const sl_names known_names = {names, cases[i].no_names ? 0 : SL_COUNT(names)};
        assert_rendering(&workbook, (sl_member_options){.sheet = cases[i].sheet_option, .known_names = known_names},
                         cases[i].expected);
    }
}

/* Small chunks also make the shared strings spill to disk and exceed the page cache. */
static void test_shared_strings_are_independent_of_thread_count(void **state) {
    enum { STRING_COUNT = 3000, MAX_WIDTH = 1500 };
    uint64_t seed = 4;
    sl_buffer strings = {}, sheet = {}, expected = {};
    sl_buffer_add_string(&strings, "<sst>");
    for (int i = 0; i < STRING_COUNT; i++) sl_buffer_printf(&strings, "<si><t>%0*d</t></si>", i % MAX_WIDTH, i);
    sl_buffer_add_string(&strings, "</sst>");
    sl_buffer_add_string(&sheet, "<worksheet><sheetData>");
    for (int row = 1; row < 1000; row++) {
        const int index = (int)next_random(&seed, STRING_COUNT), gap = (int)next_random(&seed, 3);
        sl_buffer_printf(&sheet, gap ? "<row r=\"%d\">" : "<row>", row += gap);
        sl_buffer_printf(&sheet, "<c t=\"s\"><v>%d</v></c></row>", index);
        sl_buffer_printf(&expected, "%d:%0*d\n", row, index % MAX_WIDTH, index);
    }
    sl_buffer_add_string(&sheet, "</sheetData></worksheet>");
    assert_rendering(&(workbook_parts){{sl_buffer_to_text(&sheet)}, sl_buffer_to_text(&strings)}, (sl_member_options){},
                     sl_buffer_to_string(&expected));
    sl_buffer_free(&strings), sl_buffer_free(&sheet), sl_buffer_free(&expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_numbers_are_converted_by_cell_format),
        cmocka_unit_test(test_decimal_round_trips_through_double),
        cmocka_unit_test(test_all_cell_representations_parse),
        cmocka_unit_test(test_skipped_nonempty_sheet_is_reported),
        cmocka_unit_test(test_shared_strings_are_independent_of_thread_count),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
