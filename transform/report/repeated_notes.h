/* repeated_notes.h: reduces a warning of stage that later runs repeat for one source to its newest copy. */
#pragma once
#include "staging/staging.h"

/* Returns, by manifest entry and note, the run that had the warning first; 0 if a later run repeats it. */
uint32_t **sl_find_first_note_runs(const sl_staging *staging, sl_arena *arena);
