/* write.h: writes JSON text in PostgreSQL's output format. */
#pragma once
#include "base/buffer.h"

/* Appends `text` as a quoted string with minimal escaping. `text` must not contain NUL. */
void sl_json_add_string(sl_buffer *out, sl_text text);
