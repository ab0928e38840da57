/* unicode_nfc.h: normalizes text to Unicode NFC, cheaply where it already is. */
#pragma once
#include "base/arena.h"

/* Returns false if no substring of `text` can change under NFC. */
bool sl_may_need_nfc(sl_text text);
/* Returns `text` itself if it is in NFC, and otherwise a normalized copy in `arena`. */
sl_text sl_normalize_nfc(sl_text text, sl_arena *arena);
