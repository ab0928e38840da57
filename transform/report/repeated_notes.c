#include "transform/report/repeated_notes.h"

#include "base/memory.h"
#include "hash/hash_map.h"

/* The copies of one warning: the nth of a run repeats the nth of an earlier run. */
typedef struct {
    uint32_t run_number;
    size_t run_copy_count, count;
    uint32_t **newest; /* by n: the result for the newest copy */
} note_copies;

/* Each empty export is a failure of its own. */
static bool may_repeat(const sl_manifest_entry *entry, const sl_note *note) {
    return entry->source && !sl_find_hold_note(entry) && strcmp(note->rule, "empty") != 0;
}

uint32_t **sl_find_first_note_runs(const sl_staging *staging, sl_arena *arena) {
    uint32_t **first_runs = sl_arena_alloc(arena, staging->entry_count, sizeof *first_runs);
    sl_map ids = {};
    note_copies *warnings = nullptr;
    size_t warning_count = 0;
    for (size_t i = 0; i < staging->entry_count; i++) {
        const sl_manifest_entry *entry = &staging->entries[i];
        first_runs[i] = sl_arena_alloc(arena, entry->note_count, sizeof **first_runs);
        for (size_t n = 0; n < entry->note_count; n++) {
            const sl_note *note = &entry->notes[n];
            first_runs[i][n] = entry->run_number;
            if (!may_repeat(entry, note)) continue;
            /* The value of a row of totals may be a sum, which changes as the export grows. */
            const char *parts[] = {entry->source, note->rule, strcmp(note->rule, "totals") == 0 ? "" : note->value,
                                   note->message};
            sl_digest identity = {};
            for (size_t p = 0; p < SL_COUNT(parts); p++) identity = sl_digest_combine_string(identity, parts[p]);
            const uint32_t id = sl_map_intern(&ids, sl_make_text((const char *)&identity, sizeof identity));
            if (id == warning_count) *SL_ARENA_APPEND(arena, warnings, warning_count) = (note_copies){};
            note_copies *copies = &warnings[id];
            if (copies->run_number != entry->run_number) copies->run_copy_count = 0;
            copies->run_number = entry->run_number;
            const size_t nth = copies->run_copy_count++;
            if (nth == copies->count) {
                *SL_ARENA_APPEND(arena, copies->newest, copies->count) = &first_runs[i][n];
                continue;
            }
            first_runs[i][n] = *copies->newest[nth];
            *copies->newest[nth] = 0;
            copies->newest[nth] = &first_runs[i][n];
        }
    }
    sl_map_free(&ids);
    return first_runs;
}
