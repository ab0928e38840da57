/* progress.h: formats a progress bar. console.h decides when to draw it. */
#pragma once
#include "base/buffer.h"

typedef struct {
    sl_text label;
    uint64_t done_bytes, total_bytes; /* total_bytes is 0 if unknown */
    double elapsed_seconds;
} sl_progress;

/* Appends at most `width` columns. If they do not suffice, omits the bar and then the label. */
void sl_progress_draw(const sl_progress *progress, size_t width, sl_buffer *out);
