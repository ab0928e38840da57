/* shared_strings.h: a workbook's shared string table, which cells reference by index. */
#pragma once
#include "stage/formats/byte_stream.h"
#include "stage/formats/xlsx/spill_buffer.h"

/* A zeroed struct is empty. */
typedef struct {
    sl_spill_buffer spans, texts;
    uint64_t count;
    bool all_valid; /* according to sl_is_valid_cell_text */
} sl_shared_strings;

/* One per thread, zero-initialized. */
typedef struct {
    sl_spill_cache *spans, *texts;
} sl_shared_strings_cache;

/* Takes ownership of `stream`. Memory use is bounded by a multiple of `chunk_size`. */
[[nodiscard]] bool sl_shared_strings_read(sl_shared_strings *strings, sl_byte_stream *stream, size_t thread_count,
                                          size_t chunk_size, sl_error *err);
/* *text is valid as long as both `strings` and `arena` are. */
[[nodiscard]] bool sl_shared_strings_get(const sl_shared_strings *strings, uint64_t index,
                                         sl_shared_strings_cache *cache, sl_arena *arena, sl_text *text, sl_error *err);
void sl_shared_strings_cache_free(sl_shared_strings_cache *cache);
void sl_shared_strings_free(sl_shared_strings *strings);
