/* mojibake.h: repairs UTF-8 that was wrongly decoded as Windows-1252 (SÃ£o), in unambiguous cases only. */
#pragma once
#include "base/arena.h"

/* *cell must be valid UTF-8. Returns true if it was replaced; the new text is allocated in `arena`. */
bool sl_repair_mojibake(sl_text *cell, sl_arena *arena);
