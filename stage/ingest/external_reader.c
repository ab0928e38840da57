#include "stage/ingest/external_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "project/project.h"

enum { BLOCK_SIZE = 64 << 10, POLL_INTERVAL_MS = 100 };

static bool spawn_load(const char *label, int output_fd, int error_fd, pid_t *pid, sl_error *err) {
    char own_path[PATH_MAX], path[PATH_MAX];
    if (!realpath("/proc/self/exe", own_path)) return sl_fail_errno(err, "cannot find the directory of stage");
    snprintf(path, sizeof path, "%s/load", dirname(own_path));
    const char *const arguments[] = {path, "--quiet", "--export", label, nullptr};
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO) ||
        posix_spawn_file_actions_adddup2(&actions, error_fd, STDERR_FILENO))
        sl_out_of_memory();
    const int error = posix_spawn(pid, path, &actions, nullptr, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = error;
    return !error || sl_fail_errno(err, "cannot run %s to read external table \"%s\"", path, label);
}

/* Copies until end of file, and counts the records, including the header. */
static bool copy_records(int fd, sl_output *output, uint64_t *record_count, sl_error *err) {
    char block[BLOCK_SIZE];
    bool is_quoted = false;
    while (sl_check_interrupt(err)) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, POLL_INTERVAL_MS) <= 0) continue;
        const ssize_t size = read(fd, block, sizeof block);
        if (size <= 0) return size == 0 || sl_fail_errno(err, "cannot read the output of load");
        for (ssize_t i = 0; i < size; i++) {
            is_quoted ^= block[i] == '"';
            *record_count += block[i] == '\n' && !is_quoted;
        }
        if (!sl_output_write(output, block, (size_t)size, err)) return false;
    }
    return false;
}

/* Sets *err from load's standard error, which has a line with the message and then the hint. */
static bool fail_with_load_error(int error_fd, int wait_status, sl_error *err) {
    char text[sizeof err->message + sizeof err->hint] = {};
    size_t size = 0;
    if (!sl_read_at(error_fd, text, sizeof text - 1, 0, &size, "the standard error of load", err)) return false;
    if (WIFSIGNALED(wait_status))
        return sl_fail(err, SL_BAD_ENVIRONMENT, "load --export was terminated by signal %d", WTERMSIG(wait_status));
    const sl_text prefix = SL_TEXT("load: ");
    const char *message = text + (sl_text_has_prefix(sl_make_text(text, size), prefix) ? prefix.len : 0);
    const sl_text first_line = sl_make_text(message, strcspn(message, "\n"));
    if (WEXITSTATUS(wait_status) != SL_BAD_SETUP)
        return sl_fail(err, SL_BAD_ENVIRONMENT, "%.*s", SL_TEXT_ARGS(first_line));
    const sl_text hint = sl_text_trim(sl_text_from_cstr(message + first_line.len));
    return sl_fail(err, SL_BAD_SETUP, "%.*s", SL_TEXT_ARGS(first_line)) ||
           sl_fail_hint(err, "%.*s", SL_TEXT_ARGS(hint));
}

bool sl_read_external_table(const char *label, sl_output *output, uint64_t *row_count, bool *is_unavailable,
                            sl_error *err) {
    const int error_fd = sl_open_scratch_file(SL_DATA_DIRECTORY, err);
    if (error_fd < 0) return false;
    int pipe_fds[2];
    bool ok = pipe2(pipe_fds, O_CLOEXEC) == 0 || sl_fail_errno(err, "cannot create a pipe");
    if (ok) {
        pid_t pid = 0;
        int wait_status = 0;
        uint64_t record_count = 0;
        const bool is_started = spawn_load(label, pipe_fds[1], error_fd, &pid, err);
        close(pipe_fds[1]);
        ok = is_started && copy_records(pipe_fds[0], output, &record_count, err);
        if (is_started && !ok) kill(pid, SIGKILL);
        while (is_started && waitpid(pid, &wait_status, 0) < 0)
            if (errno != EINTR) {
                ok = sl_fail_errno(err, "cannot wait for load");
                break;
            }
        close(pipe_fds[0]);
        ok = ok && sl_check_interrupt(err);
        *is_unavailable = ok && WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == SL_BAD_ENVIRONMENT;
        ok = ok && (wait_status == 0 || fail_with_load_error(error_fd, wait_status, err));
        *row_count = ok ? record_count - 1 : 0;
    }
    close(error_fd);
    return ok;
}
