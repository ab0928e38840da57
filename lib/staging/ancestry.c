#include "staging/ancestry.h"

#include <string.h>
#include <sys/random.h>

bool sl_generate_random_id(sl_digest *out, sl_error *err) {
    return getentropy(out, sizeof *out) == 0 || sl_fail_errno(err, "cannot get random bytes");
}

bool sl_ancestry_extend(sl_ancestry *ancestry, sl_arena *arena, sl_error *err) {
    sl_digest *ids = sl_arena_alloc(arena, ancestry->count + 1, sizeof *ids);
    if (ancestry->count) memcpy(ids, ancestry->ids, ancestry->count * sizeof *ids);
    ancestry->ids = ids;
    return sl_generate_random_id(&ids[ancestry->count++], err);
}

sl_revision sl_ancestry_get_revision(const sl_ancestry *ancestry) {
    if (!ancestry->count) return (sl_revision){};
    return (sl_revision){.first = ancestry->ids[0], .last = ancestry->ids[ancestry->count - 1]};
}

bool sl_ancestry_continues(const sl_ancestry *ancestry, sl_revision revision) {
    if (sl_digest_equal(revision.last, (sl_digest){})) return ancestry->starts_at_version_1;
    for (size_t i = ancestry->count; i--;)
        if (sl_digest_equal(ancestry->ids[i], revision.last)) return true;
    return false;
}
