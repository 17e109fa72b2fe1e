#include "daemon/formats/arrow/gather.h"

#include <stdlib.h>

#include "daemon/no_memory.h"

/* A channel is not read while it has this much waiting for earlier rows. That holds a usual row group's column. */
#define WAITING_BYTES ((size_t)14 << 20)

struct queue {
    struct piece *first; /* sorted by their rows */
    uint64_t next_row;
    bool adding;
};

struct gathering {
    struct helper *helper;
    struct field *fields;
    size_t field_count;
    uint64_t rows;
    struct memory_account *account;
    pthread_mutex_t lock; /* for the rest */
    struct queue *queues;
    struct receiver {
        struct gathering *gathering;
        unsigned channel;
        size_t waiting;
        pthread_cond_t relieved;
        pthread_t thread;
    } receivers[MAX_CHANNELS];
    struct error failure; /* the first */
};

static void gathering_fail(struct gathering *gathering, const struct error *error)
{
    pthread_mutex_lock(&gathering->lock);
    if (gathering->failure.status == STATUS_OK)
        gathering->failure = *error;
    for (unsigned i = 0; i < gathering->helper->channel_count; i++)
        pthread_cond_signal(&gathering->receivers[i].relieved);
    pthread_mutex_unlock(&gathering->lock);
    helper_kill(gathering->helper);
}

/* ---- Under the lock ---- */

static void queue_insert(struct queue *queue, struct piece *piece)
{
    struct piece **place = &queue->first;
    while (*place && (*place)->message.first_row < piece->message.first_row)
        place = &(*place)->next;
    piece->next = *place;
    *place = piece;
}

/* Whichever thread finds a column's next rows adds them, so no piece waits for a thread that is busy elsewhere. */
static enum status queue_drain(struct gathering *gathering, size_t column, struct error *error)
{
    struct queue *queue = &gathering->queues[column];
    struct helper *helper = gathering->helper;
    while (!queue->adding && queue->first && queue->first->message.first_row == queue->next_row &&
           gathering->failure.status == STATUS_OK) {
        struct piece *piece = queue->first;
        queue->first = piece->next;
        queue->next_row += piece->message.rows;
        queue->adding = true;
        struct receiver *owner = &gathering->receivers[piece->channel];
        size_t held = piece->held;
        helper->excused++;
        pthread_mutex_unlock(&gathering->lock);
        enum status status = piece_add(piece, &gathering->fields[column], error);
        free(piece);
        helper->heard_at = clock_now();
        pthread_mutex_lock(&gathering->lock);
        helper->excused--;
        if (status != STATUS_OK)
            return status; /* `adding` stays, since the column must not be touched again. */
        queue->adding = false;
        owner->waiting -= held;
        pthread_cond_signal(&owner->relieved);
    }
    return STATUS_OK;
}

static enum status receiver_await_room(struct receiver *receiver, struct error *error)
{
    struct gathering *gathering = receiver->gathering;
    while (receiver->waiting > WAITING_BYTES && gathering->failure.status == STATUS_OK) {
        struct timespec until = clock_timespec(clock_now() + HELPER_POLL_SECONDS);
        pthread_cond_timedwait(&receiver->relieved, &gathering->lock, &until);
        if (helper_check(gathering->helper, error) != STATUS_OK)
            return error->status;
    }
    return gathering->failure.status == STATUS_OK ? STATUS_OK : (*error = gathering->failure).status;
}

/* ---- A thread for each channel ---- */

static enum status piece_take(struct receiver *receiver, const struct message *message, struct error *error)
{
    struct gathering *gathering = receiver->gathering;
    size_t column = message->column;
    if (message->kind != MESSAGE_PIECE || column >= gathering->field_count || !gathering->fields[column].builder ||
        message->rows > gathering->rows || message->first_row > gathering->rows - message->rows)
        return helper_refuse(gathering->helper, error);
    struct piece *piece;
    enum status status =
        piece_receive(gathering->helper, receiver->channel, message, &gathering->fields[column], &piece, error);
    if (status != STATUS_OK) {
        free(piece);
        return status;
    }
    pthread_mutex_lock(&gathering->lock);
    receiver->waiting += piece->held;
    queue_insert(&gathering->queues[column], piece);
    status = queue_drain(gathering, column, error);
    if (status == STATUS_OK)
        status = receiver_await_room(receiver, error);
    pthread_mutex_unlock(&gathering->lock);
    return status;
}

static void *receiver_run(void *context)
{
    struct receiver *receiver = context;
    struct gathering *gathering = receiver->gathering;
    memory_account_use(gathering->account);
    struct message message;
    struct error error;
    while (helper_next(gathering->helper, receiver->channel, &message, &error) == STATUS_OK) {
        if (message.kind == MESSAGE_END)
            return NULL;
        if (piece_take(receiver, &message, &error) != STATUS_OK)
            break;
    }
    gathering_fail(gathering, &error);
    return NULL;
}

static void receivers_run(struct gathering *gathering)
{
    struct receiver *receivers = gathering->receivers;
    unsigned count = gathering->helper->channel_count, started = 1;
    for (unsigned i = 0; i < count; i++) {
        receivers[i] = (struct receiver){.gathering = gathering, .channel = i};
        clock_condition_init(&receivers[i].relieved);
    }
    while (started < count && pthread_create(&receivers[started].thread, NULL, receiver_run, &receivers[started]) == 0)
        started++;
    if (started != count)
        gathering_fail(gathering,
                       &(struct error){STATUS_BUSY, "the host has no thread left for the file; try again later"});
    else
        receiver_run(&receivers[0]);
    for (unsigned i = 1; i < started; i++)
        pthread_join(receivers[i].thread, NULL);
    for (unsigned i = 0; i < count; i++)
        pthread_cond_destroy(&receivers[i].relieved);
}

/* Frees what still waits, and gives whether every column was whole. */
static bool queues_close(struct gathering *gathering)
{
    bool whole = true;
    for (size_t i = 0; i < gathering->field_count; i++) {
        struct queue *queue = &gathering->queues[i];
        whole = whole && !queue->first && (!gathering->fields[i].builder || queue->next_row == gathering->rows);
        for (struct piece *piece = queue->first, *next; piece; piece = next) {
            next = piece->next;
            free(piece);
        }
    }
    free(gathering->queues);
    return whole;
}

enum status pieces_gather(struct helper *helper, struct field *fields, size_t field_count, uint64_t rows,
                          struct error *error)
{
    struct gathering gathering = {helper,
                                  fields,
                                  field_count,
                                  rows,
                                  memory_account_current(),
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .queues = calloc(field_count + 1, sizeof(struct queue))};
    if (!gathering.queues)
        return refuse_memory_for("the file", error);
    for (size_t i = 0; i < field_count; i++)
        fields[i].dictionary_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    receivers_run(&gathering);
    bool whole = queues_close(&gathering);
    if (gathering.failure.status != STATUS_OK)
        return (*error = gathering.failure).status;
    return whole ? STATUS_OK : helper_refuse(helper, error);
}
