/* Tests of the converter's timeout and process group. */
#include <sys/prctl.h>
#include <sys/wait.h>

#include "stage/formats/converter.h"
#include "test.h"

static void test_timeout_kills_the_process_group(void **state) {
    const char *const arguments[] = {"sh", "-c", "sleep 30 & wait", nullptr};
    const sl_converter_command command = {
        .label = "sh", .arguments = arguments, .hint = "", .input_fd = -1, .timeout_ms = 500};
    sl_error err = {};
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0); /* the orphaned `sleep` becomes this process's child */
    assert_int_equal(sl_run_converter(&command, &err), -1);
    assert_int_equal(err.status, SL_BAD_DATA);
    assert_string_equal(err.message, "sh exceeded the timeout of 0.5 seconds");
    for (int status = 0; wait(&status) > 0;) assert_true(WIFSIGNALED(status));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_timeout_kills_the_process_group)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
