/* Tests of gzip, zip and format detection. */
#include <isa-l/igzip_lib.h>

#include "container_fixtures.h"
#include "test.h"

static sl_buffer bytes, actual;

static void append_gzip(sl_buffer *out, sl_text text) {
    static struct isal_zstream stream;
    isal_deflate_stateless_init(&stream);
    stream.gzip_flag = IGZIP_GZIP;
    stream.next_in = (uint8_t *)text.data;
    stream.avail_in = text.len;
    stream.avail_out = text.len + text.len / 8 + 512;
    stream.next_out = (uint8_t *)sl_buffer_reserve(out, stream.avail_out);
    assert_int_equal(isal_deflate_stateless(&stream), COMP_OK);
    out->len += stream.total_out;
}

static void append_random_lines(sl_buffer *out, size_t len, uint64_t *seed) {
    for (const size_t end = out->len + len; out->len < end;)
        sl_buffer_printf(out, "%d,x\n", (int)next_random(seed, 99999));
}

static void assert_rendering(const char *extension, const char *expected) {
    if (!matches_rendering(render_export(sl_buffer_to_text(&bytes), extension, (sl_member_options){}, &actual),
                           expected))
        fail_msg("expected %.200s\n     got %.400s", expected, actual.data);
    bytes.len = 0;
}

static void test_format_is_detected_from_content(void **state) {
    static const struct {
        sl_text content;
        const char *extension, *expected; /* expected is NULL for plain text */
    } cases[] = {
#define T(literal) {literal, sizeof(literal) - 1, 0}
        {T(""), ".xlsx"},
        {T("a,b\n1,2\n"), ".xls"},
        {T("a,b\n1,2\n"), ".gz"},
        {T("a,b\n1,2\n"), ".json"},
        {T("PK,name\n1,2\n"), ".zip"},
        {T("ID;PRICE\n1;2\n"), ".csv"},
        {T("[Order ID],[Name]\n1,2\n"), ".csv"},
        {T("{id},{name}\n1,2\n"), ".csv"},
        {T("<TICKER>,<DATE>\nx,<b>y</b>\n"), ".csv"},
        {T("<sku>,<note>\nx,<div>y</div>\n"), ".csv"},
        {T("id,page\n1,<html><table></table></html>\n"), ".csv"},
        {T("{\"a\":1}"), ".csv", "a\n1:#1\n"},
        {T("\xD0\xCF\x11\xE0 E\0n\0c\0r\0y\0p\0t\0"), ".xls", "held 0: protected by a password"},
        {T("\xEF\xBB\xBF\r\n<TABLE border=1><tr><td>1"), ".xls", "held 0: web page"},
        {T("<!DOCTYPE html><title>Sign in</title>"), ".csv", "held 0: login"},
        {T("\xFF\xFE<\0h\0t\0m\0l\0>\0"), ".xls", "held 0: web page"},
        {T("MIME-Version: 1.0\r\n"), ".xls", "held 0: MHTML"},
        {T("<orders><order>1,5</order></orders>"), ".csv", "held 0: XML document"},
        {T("// exported today\n[{\"a\":1}]"), ".json", "held 0: JSON with a comment"},
        {T("{\\rtf1}"), ".json", "held 0: RTF"},
        {T("%PDF-1.7\n"), ".csv", "held 0: PDF"},
        {T("BZh91AY&SY"), ".csv", "held 0: bzip2"},
        {T("\xFD"
           "7zXZ\0"),
         ".csv", "held 0: xz"},
        {T("\1\2\3\4\5\6\7\x0E\x0F\x10"), ".csv", "held 0: binary data"},
        {T("PK\3\4 and no more"), ".zip", "held 0: cut short"},
        {T("PK\5\6\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"), ".zip", "held 0: holds no files"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_buffer_add_text(&bytes, cases[i].content);
        assert_rendering(cases[i].extension, cases[i].expected ? cases[i].expected : cases[i].content.data);
    }
}

static void test_gzip_members_concatenate_at_any_read_size(void **state) {
    uint64_t seed = 1;
    for (int iteration = 0; iteration < 30; iteration++) {
        sl_buffer text = {};
        bytes.len = 0;
        for (uint64_t member_count = 1 + next_random(&seed, iteration % 2 ? 4 : 3000); member_count > 0;
             member_count--) {
            const size_t start = sl_buffer_reserve(&text, 0) - text.data;
            append_random_lines(&text, next_random(&seed, iteration % 2 ? 200000 : 30), &seed);
            append_gzip(&bytes, sl_make_text(text.data + start, text.len - start));
        }
        sl_buffer_add(&bytes, "\0\0\0\0\0\0\0\0", next_random(&seed, 8));
        render_export(sl_buffer_to_text(&bytes), ".gz",
                      (sl_member_options){.chunk_size = 1 + next_random(&seed, 70000)}, &actual);
        assert_true(sl_text_equal(sl_buffer_to_text(&actual), sl_buffer_to_text(&text)));
        sl_buffer_free(&text);
    }
    bytes.len = 0;
}

/* Checks that each truncation of `archive` is held, and that a bit flip is either held or leaves `text` intact. */
static void check_corruption(const sl_buffer *archive, const char *extension, const char *text) {
    for (size_t len = 4; len < archive->len; len++) {
        render_export(sl_make_text(archive->data, len), extension, (sl_member_options){}, &actual);
        if (strncmp(actual.data, "held 0: the file is damaged", 27) != 0)
            fail_msg("truncated to %zu bytes: %s", len, actual.data);
    }
    for (size_t bit = 4 * 8; bit < 8 * archive->len; bit += 3) {
        ((uint8_t *)archive->data)[bit / 8] ^= 1U << bit % 8;
        render_export(sl_buffer_to_text(archive), extension, (sl_member_options){}, &actual);
        if (!strstr(actual.data, "held 0: ") && !strstr(actual.data, text)) fail_msg("bit %zu: %s", bit, actual.data);
        ((uint8_t *)archive->data)[bit / 8] ^= 1U << bit % 8;
    }
}

static void test_corruption_is_detected(void **state) {
    const char *text = "id,units\n1,4\n2,9\n3,15\n4,26\n4,26\n4,26\n4,26\n4,26\n4,26\n5,370\n";
    append_gzip(&bytes, sl_text_from_cstr(text));
    check_corruption(&bytes, ".gz", text);
    sl_buffer_add_string(&bytes, "6,1\n");
    assert_rendering(".gz", "held 0: other bytes follow");
    static const int methods[] = {ZIP_CM_STORE, ZIP_CM_DEFLATE, ZIP_CM_BZIP2};
    for (size_t i = 0; i < SL_COUNT(methods); i++, bytes.len = 0) {
        append_zip(&bytes, &(zip_member){"a.csv", sl_text_from_cstr(text)}, 1, methods[i], nullptr);
        check_corruption(&bytes, ".zip", text);
    }
}

static void test_zip_yields_each_export(void **state) {
    sl_buffer gzipped = {}, workbook = {}, inner = {};
    append_gzip(&gzipped, SL_TEXT("{\"k\":true}\n"));
    append_workbook(&workbook, &(workbook_parts){{SL_TEXT("<w><sheetData><row><c><v>7</v></c></row></sheetData></w>")}},
                    ZIP_CM_DEFLATE);
    append_zip(&inner, &(zip_member){"x.csv", SL_TEXT("x")}, 1, ZIP_CM_STORE, nullptr);
    const zip_member members[] = {
        {"z\\b.csv", SL_TEXT("b\n")},          {"cart\xC6o.csv", SL_TEXT("c\n")},
        {"a.gz", sl_buffer_to_text(&gzipped)}, {"s\xC3\xA3o.xlsx", sl_buffer_to_text(&workbook)},
        {"__MACOSX/x", SL_TEXT("x")},          {"z/.DS_Store", SL_TEXT("x")},
        {"~$lock.xlsx", SL_TEXT("x")},         {"z/", SL_TEXT("")},
        {"z/b.csv.part", SL_TEXT("x")},        {"b.TMP", SL_TEXT("x")},
        {".git/x.csv", SL_TEXT("x")},          {"empty.csv", SL_TEXT("")}};
    append_zip(&bytes, members, SL_COUNT(members), ZIP_CM_DEFLATE, nullptr);
    assert_rendering(".csv", "[a.gz]\nk\n1:#true\n[cartão.csv]\nc\n[empty.csv]\n[são.xlsx]\n1:#7\n[z/b.csv]\nb\n");
    append_gzip(&bytes, sl_buffer_to_text(&workbook));
    assert_rendering(".xlsx.gz", "1:#7\n");
    append_gzip(&bytes, sl_buffer_to_text(&gzipped));
    assert_rendering(".gz", "k\n1:#true\n");
    append_gzip(&bytes, sl_buffer_to_text(&inner));
    assert_rendering(".gz", "held 0: an archive inside an archive");
    append_zip(&bytes, (zip_member[]){{"a/b.csv", SL_TEXT("1")}, {"a\\b.csv", SL_TEXT("2")}}, 2, ZIP_CM_STORE, nullptr);
    assert_rendering(".zip", "held 0: two files named \"a/b.csv\"");
    append_zip(&bytes, (zip_member[]){{"content.xml", SL_TEXT("<a/>")}, {"META-INF/manifest.xml", SL_TEXT("<a/>")}}, 2,
               ZIP_CM_STORE, nullptr);
    assert_rendering(".xlsx", "held 0: ssconvert");
    append_zip(&bytes, members, 1, ZIP_CM_DEFLATE, "secret");
    assert_non_null(strstr(render_export(sl_buffer_to_text(&bytes), ".zip", (sl_member_options){}, &actual),
                           "held 0: the archive is protected by a password"));
    bytes.len = 0;
    sl_buffer_free(&gzipped), sl_buffer_free(&workbook), sl_buffer_free(&inner);
}

static void test_digest_covers_decompressed_bytes(void **state) {
    sl_buffer text = {}, gzipped = {};
    uint64_t seed = 2;
    append_random_lines(&text, 300000, &seed);
    append_gzip(&gzipped, sl_buffer_to_text(&text));
    const zip_member members[] = {
        {"a.csv", sl_buffer_to_text(&text)}, {"b.csv", SL_TEXT("b")}, {"c.gz", sl_buffer_to_text(&gzipped)}};
    append_zip(&bytes, members, SL_COUNT(members), ZIP_CM_DEFLATE, nullptr);
    sl_error err = {};
    sl_container *container = open_export(sl_buffer_to_text(&bytes), ".zip", &err);
    for (size_t read_index = 0; read_index <= SL_COUNT(members); read_index++) {
        for (size_t digest_index = 0; digest_index < SL_COUNT(members); digest_index++) {
            if (read_index < SL_COUNT(members))
                render_member(container, read_index, &(sl_member_options){.thread_count = 1}, &actual);
            sl_digest digest;
            assert_true(sl_container_get_digest(container, digest_index, &digest, &err));
            assert_true(sl_digest_equal(digest, digest_index == 1 ? sl_compute_digest("b", 1)
                                                                  : sl_compute_digest(text.data, text.len)));
        }
    }
    sl_container_free(container);
    bytes.len = 0;
    sl_buffer_free(&text), sl_buffer_free(&gzipped);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_format_is_detected_from_content),
        cmocka_unit_test(test_gzip_members_concatenate_at_any_read_size),
        cmocka_unit_test(test_corruption_is_detected),
        cmocka_unit_test(test_zip_yields_each_export),
        cmocka_unit_test(test_digest_covers_decompressed_bytes),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
