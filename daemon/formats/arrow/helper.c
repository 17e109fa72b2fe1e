#include "daemon/formats/arrow/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/count_of.h"

#define MOST_HELPERS 4
#define LONGEST_WAIT_SECONDS 60.0
#define EXIT_NOT_LOADED 127

static pthread_mutex_t turns_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
static unsigned turns_taken, writers;

static const char *noun(const struct helper *helper)
{
    return helper->job.format == FORMAT_PARQUET ? "Parquet" : "Arrow";
}

static const char *verb(const struct helper *helper)
{
    return helper->job.writes ? "writing" : "reading";
}

/* ---- Starting and ending ---- */

/* Readers keep their turns while they wait for memory, which a reply holds until it is written. */
static bool turn_is_free(const struct helper *helper)
{
    return turns_taken < MOST_HELPERS || (helper->job.writes && writers == 0);
}

static enum status turn_take(struct helper *helper, struct error *error)
{
    struct timespec until = clock_timespec(clock_now() + helper->job.timeout);
    pthread_mutex_lock(&turns_lock);
    if (!turn_is_free(helper))
        memory_account_forgo();
    while (!turn_is_free(helper) && pthread_cond_clockwait(&turn_ended, &turns_lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    helper->has_turn = turn_is_free(helper);
    turns_taken += helper->has_turn;
    writers += helper->has_turn && helper->job.writes;
    pthread_mutex_unlock(&turns_lock);
    if (!helper->has_turn)
        return fail(error, STATUS_BUSY, "%d other Parquet or Arrow files are being read or written; try again later",
                    MOST_HELPERS);
    return STATUS_OK;
}

static enum status refuse_absent(const struct helper *helper, const char *cause, struct error *error)
{
    return fail(error, STATUS_UNSUPPORTED,
                "%s needs " HELPER_NAME " beside the daemon, and that cannot be started (%s); use CSV, or build the "
                "daemon where Apache Arrow's libraries can be had",
                noun(helper), cause);
}

/* The helper's ends get numbers no lower than those that they will have there, so that moving one overwrites no other.
 */
static int channels_create(struct helper *helper, int theirs[MAX_CHANNELS], posix_spawn_file_actions_t *actions)
{
    int cause = 0;
    while (cause == 0 && helper->channel_count < helper->job.channels) {
        int ends[2], index = (int)helper->channel_count;
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
            return errno;
        helper->channels[helper->channel_count++] = ends[0];
        theirs[index] = fcntl(ends[1], F_DUPFD_CLOEXEC, FIRST_CHANNEL + index);
        cause =
            theirs[index] < 0 ? errno : posix_spawn_file_actions_adddup2(actions, theirs[index], FIRST_CHANNEL + index);
        close(ends[1]);
    }
    return cause;
}

/* It gets the file, the channels and nothing else: not the log either. */
static int descriptors_arrange(struct helper *helper, int theirs[MAX_CHANNELS], posix_spawn_file_actions_t *actions)
{
    int cause = posix_spawn_file_actions_adddup2(actions, helper->job.file, FILE_DESCRIPTOR);
    if (cause == 0)
        cause = channels_create(helper, theirs, actions);
    for (int output = STDOUT_FILENO; output <= STDERR_FILENO && cause == 0; output++)
        cause = posix_spawn_file_actions_addopen(actions, output, "/dev/null", O_WRONLY, 0);
    return cause ? cause : posix_spawn_file_actions_addclosefrom_np(actions, FIRST_CHANNEL + (int)helper->job.channels);
}

/* posix_spawn copies no page tables, and runs no fork handler of CUDA's. The helper inherits the blocked signals, so
 * that a stop lets it finish. Arrow's other allocators reserve more than the helper's limit. */
static int process_spawn(struct helper *helper, const posix_spawn_file_actions_t *actions)
{
    char path[PATH_MAX + sizeof HELPER_NAME] = "", channels[12];
    if (readlink("/proc/self/exe", path, PATH_MAX - 1) < 0)
        return errno;
    memcpy(strrchr(path, '/') + 1, HELPER_NAME, sizeof HELPER_NAME);
    (void)snprintf(channels, sizeof channels, "%u", helper->job.channels);
    char *arguments[] = {
        path,     WIRE_VERSION, helper->job.writes ? "write" : "read", (char *)format_name(helper->job.format),
        channels, NULL};
    char *environment[] = {"ARROW_DEFAULT_MEMORY_POOL=system", NULL};
    pid_t process = 0;
    int cause = posix_spawn(&process, path, actions, NULL, arguments, environment);
    helper->process = cause == 0 ? process : 0;
    return cause;
}

enum status helper_open(struct helper *helper, const struct helper_job *job, struct error *error)
{
    *helper = (struct helper){.job = *job};
    helper->job.timeout = job->timeout > 0 ? fmin(job->timeout, LONGEST_WAIT_SECONDS) : LONGEST_WAIT_SECONDS;
    if (turn_take(helper, error) != STATUS_OK)
        return error->status;
    int theirs[MAX_CHANNELS] = {0};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int cause = descriptors_arrange(helper, theirs, &actions);
    if (cause == 0)
        cause = process_spawn(helper, &actions);
    posix_spawn_file_actions_destroy(&actions);
    for (size_t i = 0; i < COUNT_OF(theirs) && theirs[i] > 0; i++)
        close(theirs[i]);
    helper->heard_at = clock_now();
    if (cause == ENOENT || cause == EACCES || cause == ENOEXEC)
        return refuse_absent(helper, strerror(cause), error);
    if (cause != 0)
        return fail(error, STATUS_BUSY, HELPER_NAME " cannot be started now (%s); try again later", strerror(cause));
    return STATUS_OK;
}

void helper_kill(const struct helper *helper)
{
    if (helper->process > 0)
        kill(helper->process, SIGKILL);
    for (unsigned i = 0; i < helper->channel_count; i++)
        shutdown(helper->channels[i], SHUT_RDWR);
}

void helper_close(struct helper *helper)
{
    helper_kill(helper);
    if (helper->process > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(helper->process, NULL, 0));
    for (unsigned i = 0; i < helper->channel_count; i++)
        close(helper->channels[i]);
    pthread_mutex_lock(&turns_lock);
    turns_taken -= helper->has_turn;
    writers -= helper->has_turn && helper->job.writes;
    pthread_cond_broadcast(&turn_ended);
    pthread_mutex_unlock(&turns_lock);
}

/* ---- Failures ---- */

enum status helper_refuse(const struct helper *helper, struct error *error)
{
    return fail(error, STATUS_INTERNAL, HELPER_NAME " sent what it must not while %s the %s file, which may be damaged",
                verb(helper), noun(helper));
}

enum status helper_check(struct helper *helper, struct error *error)
{
    if (helper->excused > 0 || clock_now() - helper->heard_at <= helper->job.timeout)
        return STATUS_OK;
    return fail(error, STATUS_TIMEOUT, HELPER_NAME " got no further in %g seconds of %s the %s file, and was stopped",
                helper->job.timeout, verb(helper), noun(helper));
}

/* A process that is already ending keeps its own status. It is left unreaped, so that its number stays its own. */
static enum status refuse_ended(const struct helper *helper, struct error *error)
{
    siginfo_t end = {0};
    if (helper->process > 0)
        kill(helper->process, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)helper->process, &end, WEXITED | WNOWAIT));
    bool exited = end.si_code == CLD_EXITED;
    if (exited && end.si_status == EXIT_NOT_LOADED)
        return refuse_absent(helper, "it lacks a library", error);
    if (exited && end.si_status == EXIT_WRONG_VERSION)
        return fail(error, STATUS_INTERNAL, HELPER_NAME " is of another release than the daemon; restart the daemon");
    return fail(error, STATUS_INTERNAL, HELPER_NAME " ended %s %d while %s the %s file%s",
                exited ? "with status" : "by signal", end.si_status, verb(helper), noun(helper),
                helper->job.writes ? "" : ", which may be damaged");
}

static enum status failure_explain(const struct helper *helper, uint32_t status, const char *cause, struct error *error)
{
    if (status == STATUS_OUT_OF_DISK)
        return fail(error, STATUS_OUT_OF_DISK,
                    "the %s file cannot be written (%s); make room in the daemon's $TMPDIR or /var/tmp", noun(helper),
                    cause);
    if (status == STATUS_OUT_OF_MEMORY)
        return fail(error, STATUS_TOO_LARGE, "%s the %s file takes over %d MiB at a time; %s", verb(helper),
                    noun(helper), HELPER_MEMORY_MIB,
                    helper->job.writes ? "ask for fewer columns, or for CSV"
                                       : "write it with smaller pages or batches, or pick fewer columns");
    if (helper->job.writes && strcasestr(cause, "overflow when casting timestamp"))
        return fail(error, STATUS_OVERFLOW, "a timestamp is too far away for Parquet's milliseconds; use output=arrow");
    if (status == STATUS_INTERNAL || helper->job.writes)
        return fail(error, STATUS_INTERNAL, HELPER_NAME " failed in %s the %s file: %s", verb(helper), noun(helper),
                    cause);
    if (strcasestr(cause, "encrypt") || strcasestr(cause, "decrypt"))
        return fail(error, STATUS_UNSUPPORTED, "the %s file is encrypted; send it decrypted", noun(helper));
    if (status == STATUS_UNSUPPORTED || status == STATUS_TOO_LARGE)
        return fail(error, (enum status)status, "the %s file cannot be read here: %s", noun(helper), cause);
    return fail(error, STATUS_INVALID, "the %s file is damaged or cut off (%s); send the whole file, with curl -T",
                noun(helper), cause);
}

/* ---- Channels ---- */

static enum status channel_await(struct helper *helper, unsigned channel, short event, struct error *error)
{
    struct pollfd watched = {.fd = helper->channels[channel], .events = event};
    return poll(&watched, 1, (int)(HELPER_POLL_SECONDS * 1000)) > 0 ? STATUS_OK : helper_check(helper, error);
}

enum status helper_receive(struct helper *helper, unsigned channel, void *bytes, size_t size, struct error *error)
{
    enum status status = STATUS_OK;
    for (size_t done = 0; done < size && status == STATUS_OK;) {
        ssize_t got = recv(helper->channels[channel], (char *)bytes + done, size - done, MSG_DONTWAIT);
        if (got > 0)
            done += (size_t)got;
        else
            status = got < 0 && errno == EAGAIN ? channel_await(helper, channel, POLLIN, error)
                                                : refuse_ended(helper, error);
    }
    helper->heard_at = clock_now();
    return status;
}

enum status helper_next(struct helper *helper, unsigned channel, struct message *message, struct error *error)
{
    enum status status = helper_receive(helper, channel, message, sizeof *message, error);
    if (status != STATUS_OK || message->kind != MESSAGE_FAILURE)
        return status;
    char cause[300] = "";
    status =
        helper_receive(helper, channel, cause, message->size < sizeof cause ? message->size : sizeof cause - 1, error);
    return status == STATUS_OK ? failure_explain(helper, message->status, cause, error) : status;
}

/* One that has stopped listening may have said why. */
static enum status refuse_deaf(struct helper *helper, struct error *error)
{
    struct message message;
    return helper_next(helper, 0, &message, error) == STATUS_OK ? helper_refuse(helper, error) : error->status;
}

enum status helper_send(struct helper *helper, const void *bytes, size_t size, struct error *error)
{
    enum status status = STATUS_OK;
    helper->heard_at = clock_now();
    for (size_t done = 0; done < size && status == STATUS_OK;) {
        ssize_t sent = send(helper->channels[0], (const char *)bytes + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else
            status = errno == EAGAIN ? channel_await(helper, 0, POLLOUT, error) : refuse_deaf(helper, error);
    }
    return status;
}
