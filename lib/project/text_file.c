#include "project/text_file.h"

#include <errno.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/utf8.h"
#include "project/source.h"

/* Chooses Windows-1252 only if there is no valid multibyte UTF-8. Mixed text then fails to decode, since either
 * encoding would corrupt part of it. */
static const char *detect_encoding(sl_text bytes) {
    const uint8_t *data = (const uint8_t *)bytes.data;
    if (bytes.len >= 2) {
        if ((data[0] == 0xFF && data[1] == 0xFE) || (data[0] && !data[1])) return "UTF-16LE";
        if ((data[0] == 0xFE && data[1] == 0xFF) || (!data[0] && data[1])) return "UTF-16BE";
    }
    int32_t code_point = 0;
    for (size_t offset = 0; offset < bytes.len; offset++)
        if (sl_utf8_decode(bytes.data + offset, bytes.len - offset, &code_point) > 1) return SL_UTF8;
    return sl_text_is_ascii(bytes) ? SL_UTF8 : SL_WINDOWS_1252;
}

/* Removes BOMs at line starts and a final DOS EOF byte, and converts line endings to LF, in place. Returns the number
 * of the last line. */
static int64_t normalize_text(char *text) {
    int64_t line = 1;
    char *out = text;
    for (const char *in = text; *in; in++) {
        if ((out == text || out[-1] == '\n') && strncmp(in, "\uFEFF", 3) == 0) in += 2;
        else if (*in == '\r' && in[1] != '\n') *out++ = '\n', line++;
        else if (*in != '\r' && (*in != '\x1A' || in[1])) *out++ = *in, line += *in == '\n';
    }
    *out = '\0';
    return line;
}

const char *sl_text_file_decode(sl_text bytes, const char *path, sl_arena *arena, sl_error *err) {
    sl_buffer decoded = {};
    const bool is_complete =
        sl_convert_text(detect_encoding(bytes), bytes, &decoded) && !memchr(decoded.data, 0, decoded.len);
    char *text = sl_arena_take_buffer(arena, &decoded);
    const int64_t last_line = normalize_text(text);
    if (is_complete) return text;
    sl_fail_setup(err, path, last_line,
                  "this line has bytes that are not text in the encoding of the rest of the file");
    sl_error_set_hint(err, "Type the line again, and save the file as plain text in UTF-8.");
    return nullptr;
}

bool sl_text_file_read(const char *path, size_t max_size, sl_arena *arena, const char **out, sl_error *err) {
    sl_buffer bytes = {};
    sl_error error = {};
    char target = 0;
    bool ok = sl_read_file(path, max_size, &bytes, &error);
    const int saved_errno = errno;
    *out = nullptr;
    if (ok) {
        *out = sl_text_file_decode(sl_buffer_to_text(&bytes), path, arena, err);
        ok = *out != nullptr;
    } else if (saved_errno == ENOENT && readlink(path, &target, 1) < 0) { /* a dangling symlink is an error */
        ok = true;
    } else {
        *err = error;
        if (saved_errno == EFBIG || saved_errno == EISDIR || saved_errno == ENOENT) err->status = SL_BAD_SETUP;
    }
    sl_buffer_free(&bytes);
    return ok;
}
