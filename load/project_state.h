/* project_state.h: the load state that persists in the project directory, in data/loaded.json. */
#pragma once
#include "base/digest.h"
#include "base/error.h"

typedef struct {
    sl_digest_hex project_id; /* random; distinguishes this project's receipts from other projects' */
    bool has_loaded_postgres;
    bool is_saved;
} sl_load_state;

/* Reads the state into *out. If the file does not exist, creates a new, unsaved state. */
[[nodiscard]] bool sl_load_state_read(sl_load_state *out, sl_error *err);
/* Call before a commit. Writes the file only if the state changed. */
[[nodiscard]] bool sl_load_state_save(sl_load_state *state, bool is_postgres, sl_error *err);
