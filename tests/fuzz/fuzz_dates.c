#include "value_fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return fuzz_types(SL_DATE, SL_TIMESTAMPTZ, data, size); }
