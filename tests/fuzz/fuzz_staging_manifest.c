/* A manifest that parses must serialize to text that parses too, and further round trips must not change it. */
#include "base/memory.h"
#include "staging/staging.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool reformat_manifest(sl_text text, sl_buffer *out) {
    sl_staging *staging = sl_alloc(1, sizeof *staging);
    sl_error err;
    const bool ok = sl_staging_parse(text, staging, &err);
    if (ok) sl_staging_serialize(staging, out);
    sl_staging_free(staging);
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sl_buffer outputs[3] = {};
    sl_buffer text = {}; /* data completes one entry, which random input would rarely reach */
    sl_buffer_add_string(&text, "{\"version\":1,\"runs\":[\"\"],\"arrivals\":[{\"run\":1,\"file\":\"a\",");
    sl_buffer_add(&text, data, size);
    sl_buffer_add_string(&text, "}]}");
    if (reformat_manifest(sl_buffer_to_text(&text), &outputs[0]) &&
        !(reformat_manifest(sl_buffer_to_text(&outputs[0]), &outputs[1]) &&
          reformat_manifest(sl_buffer_to_text(&outputs[1]), &outputs[2]) &&
          sl_text_equal(sl_buffer_to_text(&outputs[1]), sl_buffer_to_text(&outputs[2]))))
        abort();
    for (size_t i = 0; i < SL_COUNT(outputs); i++) sl_buffer_free(&outputs[i]);
    sl_buffer_free(&text);
    return 0;
}
