#include "base/encoding.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>

#include "base/memory.h"
#include "base/utf8.h"

struct sl_converter_state {
    iconv_t handle;
    bool is_windows_1252, is_gb18030;
};

/* The WHATWG labels that glibc's iconv lacks or reads as another encoding, by the iconv name that implements them. */
static const struct {
    const char *name, *labels;
} ENCODING_LABELS[] = {
    {SL_UTF8, "utf8 unicode11utf8 unicode20utf8 xunicode20utf8"},
    {"UTF-16LE", "utf16 utf16le unicode unicodefeff csunicode ucs2 iso10646ucs2"},
    {"UTF-16BE", "utf16be unicodefffe"},
    {SL_WINDOWS_1252, "windows1252 cp1252 xcp1252 latin1 l1 iso88591 iso88591:1987 isoir100 csisolatin1 "
                      "cp819 ibm819 ascii usascii ansix3.41968"},
    {"WINDOWS-1250", "xcp1250"},
    {"WINDOWS-1251", "xcp1251"},
    {"WINDOWS-1253", "xcp1253"},
    {"WINDOWS-1254", "xcp1254 latin5 l5 iso88599 iso88599:1989 isoir148 csisolatin5"},
    {"WINDOWS-1255", "xcp1255"},
    {"WINDOWS-1256", "xcp1256"},
    {"WINDOWS-1257", "xcp1257"},
    {"WINDOWS-1258", "xcp1258"},
    {"WINDOWS-874", "dos874 iso885911 tis620"},
    {"ISO-8859-6", "iso88596e iso88596i csiso88596e csiso88596i"},
    {"ISO-8859-7", "suneugreek"},
    {"ISO-8859-8", "iso88598e iso88598i csiso88598e csiso88598i visual logical"},
    {"ISO-8859-15", "l9 csisolatin9"},
    {"KOI8-R", "koi koi8"},
    {"MACINTOSH", "xmacroman"},
    {"MAC-CYRILLIC", "xmaccyrillic xmacukrainian"},
    {"GB18030", "gb18030 gbk xgbk gb2312 gb231280 csgb2312 chinese isoir58 csiso58gb231280"},
    {"BIG5-HKSCS", "big5 cnbig5 csbig5 xxbig5"},
    {"EUC-JP-MS", "eucjp xeucjp cseucpkdfmtjapanese"},
    {"ISO-2022-JP-3", "iso2022jp csiso2022jp"},
    {"WINDOWS-31J", "shiftjis sjis xsjis csshiftjis mskanji ms932"},
    {"CP949", "euckr cseuckr windows949 korean ksc5601 ksc56011987 ksc56011989 csksc56011987 isoir149"},
};

/* Whether `name` equals the first `label_size` bytes of `label`. */
static bool matches_label(const char *name, const char *label, size_t label_size) {
    for (const char *const end = label + label_size;; name++, label++) {
        name += strspn(name, "-_ ");
        while (label < end && strchr("-_ ", *label)) label++;
        if (label == end) return !*name;
        if (tolower((uint8_t)*name) != tolower((uint8_t)*label)) return false;
    }
}

bool sl_encoding_name_equal(const char *name, const char *other) { return matches_label(name, other, strlen(other)); }

const char *sl_resolve_encoding(const char *name) {
    for (size_t i = 0; i < SL_COUNT(ENCODING_LABELS); i++)
        for (const char *label = ENCODING_LABELS[i].labels; *label; label += *label == ' ') {
            const size_t label_size = strcspn(label, " ");
            if (matches_label(name, label, label_size)) return ENCODING_LABELS[i].name;
            label += label_size;
        }
    return name;
}

sl_converter sl_converter_open(const char *encoding) {
    const char *name = sl_resolve_encoding(encoding);
    iconv_t handle = iconv_open(SL_UTF8, name);
    if ((intptr_t)handle == -1) return nullptr;
    sl_converter converter = sl_alloc(1, sizeof *converter);
    *converter = (struct sl_converter_state){.handle = handle,
                                             .is_windows_1252 = strcmp(name, SL_WINDOWS_1252) == 0,
                                             .is_gb18030 = strcmp(name, "GB18030") == 0};
    return converter;
}

void sl_converter_close(sl_converter converter) {
    if (converter) iconv_close(converter->handle);
    free(converter);
}

/* Converts the first byte of *input if iconv rejects it and WHATWG defines it. Returns false otherwise. */
static bool convert_rejected_byte(sl_converter converter, sl_text *input, sl_buffer *output) {
    if (converter->is_windows_1252)
        sl_buffer_set_end(output, sl_put_utf8(sl_buffer_reserve(output, 4), (uint8_t)*input->data));
    else if (converter->is_gb18030 && (uint8_t)*input->data == 0x80) sl_buffer_add_string(output, "€");
    else return false;
    *input = sl_make_text(input->data + 1, input->len - 1);
    return true;
}

/* Returns 0 or iconv's errno. */
static int call_iconv(iconv_t converter, char **input, size_t input_size, sl_buffer *output) {
    size_t capacity = 2 * input_size + SL_BUFFER_PADDING;
    char *end = sl_buffer_reserve(output, capacity);
    const int error = iconv(converter, input, &input_size, &end, &capacity) == (size_t)-1 ? errno : 0;
    sl_buffer_set_end(output, end);
    return error;
}

sl_conversion_result sl_converter_convert(sl_converter converter, sl_text *input, sl_buffer *output) {
    int error = 0;
    do {
        char *pos = (char *)input->data;
        error = call_iconv(converter->handle, &pos, input->len, output);
        *input = sl_make_text(pos, input->len - (size_t)(pos - input->data));
    } while (error == E2BIG || (error && input->len && convert_rejected_byte(converter, input, output)));
    return !error ? SL_CONVERSION_COMPLETE : error == EINVAL ? SL_CONVERSION_TRUNCATED : SL_CONVERSION_INVALID;
}

void sl_converter_flush(sl_converter converter, sl_buffer *output) {
    if (output) call_iconv(converter->handle, nullptr, 0, output);
    else iconv(converter->handle, nullptr, nullptr, nullptr, nullptr);
}

bool sl_convert_text(const char *encoding, sl_text input, sl_buffer *output) {
    sl_converter converter = sl_converter_open(encoding);
    if (!converter) return false;
    const bool is_complete = sl_converter_convert(converter, &input, output) == SL_CONVERSION_COMPLETE;
    sl_converter_flush(converter, output);
    sl_converter_close(converter);
    return is_complete;
}
