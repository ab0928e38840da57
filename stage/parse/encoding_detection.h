/* encoding_detection.h: detects an export's encoding: the setting, else a byte-order mark, else UTF-8 if most non-ASCII
 * bytes are valid UTF-8, else Windows-1252. */
#pragma once
#include "project/source.h"
#include "stage/formats/container.h"

typedef struct {
    const char *name;
    size_t bom_size;          /* bytes to skip at the start */
    bool is_final;            /* false if unread bytes could change the result */
    bool overrides_setting;   /* the BOM contradicts the `encoding` setting */
    const char *sample_words; /* NULL unless Windows-1252 is a guess; see code_page_check.h */
    int64_t sample_line;
} sl_charset;

/* Unless `scan_all`, reads only the first block of `member`, or enough words of a code page. */
[[nodiscard]] bool sl_charset_detect(sl_member *member, const sl_source *source, bool scan_all, sl_arena *arena,
                                     sl_charset *charset, sl_error *err);
