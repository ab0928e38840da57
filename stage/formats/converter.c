#include "stage/formats/converter.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parallel.h"
#include "base/utf8.h"
#include "stage/formats/byte_stream.h"

enum { BLOCK_SIZE = 64 << 10, MAX_ERROR_SIZE = 400, POLL_INTERVAL_MS = 50, EXIT_POLL_INTERVAL_MS = 2 };
enum { OUTPUT_PIPE, ERROR_PIPE, PIPE_COUNT };
/* A shell's exit status if a command's reader, such as `head`, finished before it. That is not a failure. */
enum { CLOSED_PIPE_STATUS = 128 + SIGPIPE };

static const char *const PRIVATE_VARIABLES[] = {"DATABASE_URL=", "PGPASSWORD=", nullptr};

typedef struct {
    const sl_converter_command *command;
    pid_t pid;
    struct pollfd pipes[PIPE_COUNT]; /* fd is -1 after EOF */
    int output_fd;
    uint64_t output_size, error_size;
    sl_buffer error_text; /* the start of standard error */
} converter_process;

static bool has_variable(const char *const *variables, const char *variable) {
    for (; variables && *variables; variables++)
        if (strncmp(*variables, variable, strcspn(*variables, "=") + 1) == 0) return true;
    return false;
}

/* The caller frees the array, but not its items. */
static const char **build_environment(const char *const *overrides) {
    const char **variables = nullptr;
    size_t count = 0;
    for (char **variable = environ; *variable; variable++)
        if (!has_variable(PRIVATE_VARIABLES, *variable) && !has_variable(overrides, *variable))
            *SL_APPEND(variables, count) = *variable;
    for (; overrides && *overrides; overrides++) *SL_APPEND(variables, count) = *overrides;
    *SL_APPEND(variables, count) = nullptr;
    return variables;
}

/* Returns 0 or an errno value. The new session makes the process a group leader with no terminal to prompt on. */
static int spawn_process(converter_process *process, const int write_fds[PIPE_COUNT]) {
    const sl_converter_command *command = process->command;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    sigfillset(&signals);
    if (posix_spawn_file_actions_init(&actions) || posix_spawnattr_init(&attributes) ||
        (command->input_fd < 0 ? posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
                               : posix_spawn_file_actions_adddup2(&actions, command->input_fd, STDIN_FILENO)) ||
        posix_spawn_file_actions_adddup2(
            &actions, command->needs_seekable_output ? process->output_fd : write_fds[OUTPUT_PIPE], STDOUT_FILENO) ||
        posix_spawn_file_actions_adddup2(&actions, write_fds[ERROR_PIPE], STDERR_FILENO) ||
        posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1) ||
        posix_spawnattr_setsigdefault(&attributes, &signals) ||
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF))
        sl_out_of_memory();
    const char **variables = build_environment(command->environment);
    const int error = posix_spawnp(&process->pid, command->arguments[0], &actions, &attributes,
                                   (char *const *)command->arguments, (char *const *)variables);
    free(variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool start_process(converter_process *process, sl_error *err) {
    const sl_converter_command *command = process->command;
    int write_fds[PIPE_COUNT], error = 0;
    for (size_t i = 0; i < PIPE_COUNT; i++) {
        int fds[2] = {-1, -1};
        if (pipe2(fds, O_CLOEXEC) != 0) error = errno;
        process->pipes[i] = (struct pollfd){.fd = fds[0], .events = POLLIN};
        write_fds[i] = fds[1];
    }
    if (!error && command->input_fd >= 0 && lseek(command->input_fd, 0, SEEK_SET) < 0) error = errno;
    if (!error) error = spawn_process(process, write_fds);
    for (size_t i = 0; i < PIPE_COUNT; i++)
        if (write_fds[i] >= 0) close(write_fds[i]);
    if (error == ENOENT) {
        sl_error_set(err, SL_BAD_DATA, "reading the file needs %s, of the package %s, which is not installed",
                     command->arguments[0], command->package);
        return sl_fail_hint(err, "Run: apt-get install %s. The next run then reads the file.", command->package);
    }
    errno = error;
    return !error || sl_fail_errno(err, "cannot run %s", command->label);
}

/* Sets *err to `reason`, followed by the first non-blank line of standard error. */
static bool fail_process(converter_process *process, const char *reason, sl_error *err) {
    sl_buffer *text = &process->error_text;
    for (size_t offset = 0; offset < text->len;) {
        int32_t code = 0;
        const uint32_t len = sl_utf8_decode(text->data + offset, text->len - offset, &code);
        if (len == 0 || (code < ' ' && code != '\n')) text->data[offset] = len ? ' ' : '?';
        offset += SL_MAX(len, 1);
    }
    const char *start = sl_buffer_to_string(text);
    start += strspn(start, " \n");
    const sl_text line = sl_text_trim(sl_make_text(start, strcspn(start, "\n")));
    sl_error_set(err, SL_BAD_DATA, "%s %s%s%.*s", process->command->label, reason, line.len ? ": " : "",
                 SL_TEXT_ARGS(line));
    return sl_fail_hint(err, "%s", process->command->hint);
}

static bool read_pipe(converter_process *process, size_t index, sl_error *err) {
    char block[BLOCK_SIZE];
    struct pollfd *source = &process->pipes[index];
    const ssize_t result = read(source->fd, block, sizeof block);
    if (result < 0) return sl_fail_errno(err, "cannot read the output of %s", process->command->label);
    const size_t size = (size_t)result;
    if (size == 0) {
        close(source->fd);
        source->fd = -1;
    } else if (index == ERROR_PIPE) {
        sl_buffer_add(&process->error_text, block, SL_MIN(size, MAX_ERROR_SIZE - process->error_text.len));
        process->error_size += size;
    } else {
        if (!sl_write_at(process->output_fd, block, size, process->output_size, "a converted export", err))
            return false;
        process->output_size += size;
    }
    return true;
}

static bool check_output_size(converter_process *process, sl_error *err) {
    struct stat status;
    if (fstat(process->output_fd, &status) != 0) return sl_fail_errno(err, "cannot read a converted export");
    if (sl_check_unpacked_size(process->command->input_size, (uint64_t)status.st_size + process->error_size, err))
        return true;
    char reason[128];
    snprintf(reason, sizeof reason, "wrote over %zu MiB and over %d times the export's size, which is the limit",
             SL_UNPACK_CHECK_THRESHOLD / SL_MIB, SL_MAX_UNPACK_RATIO);
    return fail_process(process, reason, err);
}

static int64_t get_monotonic_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return sl_timespec_to_ns(now) / 1000000;
}

/* Does not reap the process, so that its group id stays reserved until the group is killed. */
static bool capture_output(converter_process *process, sl_error *err) {
    const int64_t deadline = get_monotonic_ms() + process->command->timeout_ms;
    char reason[64];
    while (get_monotonic_ms() < deadline) {
        siginfo_t status = {};
        if (!sl_check_interrupt(err) || !check_output_size(process, err)) return false;
        if (waitid(P_PID, (id_t)process->pid, &status, WEXITED | WNOHANG | WNOWAIT) != 0)
            return sl_fail_errno(err, "cannot wait for %s", process->command->label);
        const bool output_closed = process->pipes[OUTPUT_PIPE].fd < 0, exited = status.si_code == CLD_EXITED;
        const bool succeeded = exited && (status.si_status == 0 || status.si_status == CLOSED_PIPE_STATUS);
        if (succeeded && output_closed) return true;
        const int ready_count =
            poll(process->pipes, PIPE_COUNT, output_closed ? EXIT_POLL_INTERVAL_MS : POLL_INTERVAL_MS);
        if (ready_count < 0 && errno != EINTR) return sl_fail_errno(err, "cannot wait for %s", process->command->label);
        for (size_t i = 0; ready_count > 0 && i < PIPE_COUNT; i++)
            if (process->pipes[i].revents && !read_pipe(process, i, err)) return false;
        if (!status.si_pid || succeeded) continue;
        snprintf(reason, sizeof reason, "failed with %s %d", exited ? "exit status" : "signal", status.si_status);
        return fail_process(process, reason, err);
    }
    snprintf(reason, sizeof reason, "exceeded the timeout of %g seconds", (double)process->command->timeout_ms / 1000);
    return fail_process(process, reason, err);
}

int sl_run_converter(const sl_converter_command *command, sl_error *err) {
    converter_process process = {.command = command, .output_fd = sl_open_scratch_file(nullptr, err)};
    if (process.output_fd < 0) return -1;
    const bool started = start_process(&process, err), ok = started && capture_output(&process, err);
    if (started) {
        kill(-process.pid, SIGKILL);
        waitpid(process.pid, nullptr, 0);
    }
    for (size_t i = 0; i < PIPE_COUNT; i++)
        if (process.pipes[i].fd >= 0) close(process.pipes[i].fd);
    sl_buffer_free(&process.error_text);
    if (!ok) close(process.output_fd);
    return ok ? process.output_fd : -1;
}
