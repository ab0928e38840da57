#include "cli/progress.h"

#include "base/memory.h"

constexpr int BAR_WIDTH = 20;
constexpr uint32_t MAX_LABEL_LENGTH = 32;

static void add_remaining_time(sl_buffer *out, double seconds) {
    if (seconds < 100) sl_buffer_printf(out, "  %.0f s left", seconds);
    else if (seconds < 6000) sl_buffer_printf(out, "  %.0f min left", seconds / 60);
    else sl_buffer_printf(out, "  %.0f h left", seconds / 3600);
}

void sl_progress_draw(const sl_progress *progress, size_t width, sl_buffer *out) {
    const double done_bytes = (double)progress->done_bytes;
    const double fraction = progress->total_bytes ? SL_MIN(done_bytes / (double)progress->total_bytes, 1) : 0;
    sl_buffer stats = {};
    if (progress->total_bytes) sl_buffer_printf(&stats, "%3d%%", (int)(fraction * 100));
    else sl_buffer_printf(&stats, "%.0f MB", done_bytes / 1e6);
    if (progress->elapsed_seconds > 0)
        sl_buffer_printf(&stats, "  %.1f MB/s", done_bytes / 1e6 / progress->elapsed_seconds);
    if (fraction > 0 && fraction < 1) add_remaining_time(&stats, progress->elapsed_seconds * (1 - fraction) / fraction);

    /* A character's display width never exceeds its byte length, so the length is a safe bound. */
    const sl_text label = sl_text_truncate(progress->label, MAX_LABEL_LENGTH);
    const size_t text_width = label.len + 1 + stats.len;
    if (text_width <= width) sl_buffer_printf(out, "%.*s ", SL_TEXT_ARGS(label));
    if (progress->total_bytes && text_width + BAR_WIDTH + 3 <= width) {
        sl_buffer_add_byte(out, '[');
        for (int cell = 1; cell <= BAR_WIDTH; cell++) sl_buffer_add_byte(out, cell <= fraction * BAR_WIDTH ? '#' : '.');
        sl_buffer_add_string(out, "] ");
    }
    sl_buffer_add_text(out, sl_text_truncate(sl_buffer_to_text(&stats), width));
    sl_buffer_free(&stats);
}
