#include "load/project_state.h"

#include <errno.h>
#include <jansson.h>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/memory.h"
#include "project/project.h"
#include "staging/ancestry.h"

#define STATE_FILE SL_DATA_DIRECTORY "/loaded.json"
enum { FORMAT_VERSION = 1 };

static bool parse_state(json_t *root, sl_load_state *out, sl_error *err) {
    const char *project_id = nullptr;
    int is_postgres = 0;
    sl_digest id;
    if (json_integer_value(json_object_get(root, "format")) > FORMAT_VERSION)
        return sl_fail(err, SL_BAD_SETUP, STATE_FILE " was written by a newer version of Sluice") ||
               sl_fail_hint(err, "Upgrade Sluice.");
    if (json_unpack(root, "{ss sb}", "project", &project_id, "postgres", &is_postgres) != 0 ||
        !sl_digest_parse(project_id, &id))
        return sl_fail(err, SL_BAD_ENVIRONMENT, STATE_FILE " is corrupt") ||
               sl_fail_hint(err, "Restore it, or delete it: load then identifies this project by its staging.");
    *out = (sl_load_state){.project_id = sl_digest_format(id), .has_loaded_postgres = is_postgres, .is_saved = true};
    return true;
}

bool sl_load_state_read(sl_load_state *out, sl_error *err) {
    sl_buffer text = {};
    bool ok = sl_read_file(STATE_FILE, SL_MIB, &text, err);
    if (ok) {
        json_t *root = json_loads(sl_buffer_to_string(&text), 0, nullptr);
        ok = parse_state(root, out, err);
        json_decref(root);
    } else if (errno == ENOENT) {
        sl_digest id = {};
        *err = (sl_error){};
        ok = sl_generate_random_id(&id, err);
        *out = (sl_load_state){.project_id = sl_digest_format(id)};
    }
    sl_buffer_free(&text);
    return ok;
}

bool sl_load_state_save(sl_load_state *state, bool is_postgres, sl_error *err) {
    if (state->is_saved && (state->has_loaded_postgres || !is_postgres)) return true;
    sl_buffer text = {};
    sl_buffer_printf(&text, "{\"format\": %d, \"project\": \"%s\", \"postgres\": %s}\n", FORMAT_VERSION,
                     state->project_id.text, is_postgres ? "true" : "false");
    state->has_loaded_postgres = is_postgres;
    state->is_saved = sl_replace_file(STATE_FILE, text.data, text.len, err);
    sl_buffer_free(&text);
    return state->is_saved;
}
