#include "tests/unit/fixture.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/jobs/async/job_table.h"

#define FORGOTTEN (-1)

static const struct job_table_limits limits = {.active = 2, .kept = 3, .bytes = 10, .seconds = 600};
static struct error error;
static double now;

static double now_read(void)
{
    return now;
}

static int job_table_setup(void **state)
{
    return job_table_open(&limits, now_read, (struct job_table **)state, &error);
}

static int job_table_teardown(void **state)
{
    job_table_close(*state);
    return 0;
}

static const struct user administrator = ADMINISTRATOR;

struct ticket {
    struct job_table *table;
    struct job_entry *entry;
    struct job_view view;
};

static struct ticket admitted(struct job_table *table)
{
    struct ticket ticket = {.table = table};
    assert_ok(job_table_admit(table, &administrator, "solve", true, &ticket.entry, &ticket.view, &error), &error);
    return ticket;
}

static struct ticket finished(struct job_table *table, const char *reply)
{
    struct ticket ticket = admitted(table);
    job_table_end(ticket.entry, STATUS_OK, strdup(reply));
    return ticket;
}

static enum status on_view(void *job_state, const struct job_view *view, struct error *unused)
{
    (void)unused;
    *(int *)job_state = (int)view->state;
    return STATUS_OK;
}

static int state_of(const struct ticket *ticket)
{
    int job_state = FORGOTTEN;
    enum status status = job_table_visit(ticket->table, &administrator, ticket->view.id, on_view, &job_state, &error);
    assert_int_equal(status, job_state == FORGOTTEN ? STATUS_NOT_FOUND : STATUS_OK);
    return job_state;
}

static void ticket_delete(const struct ticket *ticket)
{
    assert_ok(job_table_delete(ticket->table, &administrator, ticket->view.id, 0, &error), &error);
}

static void assert_busy(struct job_table *table, const char *mention)
{
    struct ticket ticket;
    assert_refused(job_table_admit(table, &administrator, "solve", true, &ticket.entry, &ticket.view, &error), &error,
                   STATUS_BUSY, mention);
}

static void the_first_to_end_is_the_first_to_go(void **state)
{
    struct ticket slow = admitted(*state), quick = finished(*state, "1");
    job_table_end(slow.entry, STATUS_OVERFLOW, strdup("2"));
    finished(*state, "3");
    assert_int_equal(state_of(&quick), JOB_DONE);
    finished(*state, "4");
    assert_int_equal(state_of(&quick), FORGOTTEN);
    assert_int_equal(state_of(&slow), JOB_FAILED);
    assert_int_equal(job_table_measure(*state).kept, limits.kept);
}

static void replies_are_bounded_in_bytes(void **state)
{
    struct ticket first = finished(*state, "1234"), second = finished(*state, "123456");
    assert_int_equal(state_of(&first), JOB_DONE);
    finished(*state, "1");
    assert_int_equal(state_of(&first), FORGOTTEN);
    assert_int_equal(job_table_measure(*state).bytes, 7);
    ticket_delete(&second);
    assert_int_equal(job_table_measure(*state).bytes, 1);
}

static void a_job_ages_from_its_end(void **state)
{
    struct ticket ticket = admitted(*state);
    now += 10 * limits.seconds;
    assert_int_equal(state_of(&ticket), JOB_QUEUED);
    job_table_end(ticket.entry, STATUS_OK, strdup("1"));
    now += limits.seconds - 1;
    assert_int_equal(state_of(&ticket), JOB_DONE);
    now += 1;
    assert_int_equal(state_of(&ticket), FORGOTTEN);
    assert_int_equal(job_table_measure(*state).bytes, 0);
}

static void a_job_holds_its_place_until_it_ends_even_if_forgotten(void **state)
{
    struct ticket first = admitted(*state), second = admitted(*state);
    ticket_delete(&first);
    ticket_delete(&first);
    assert_int_equal(state_of(&first), FORGOTTEN);
    assert_busy(*state, "max-queue");
    job_table_end(first.entry, STATUS_CANCELLED, strdup("1"));
    assert_int_equal(state_of(&first), FORGOTTEN);
    assert_int_equal(job_table_measure(*state).bytes, 0);
    finished(*state, "1");
    job_table_end(second.entry, STATUS_OK, NULL);
}

static void a_job_is_either_cancelled_or_committed(void **state)
{
    struct ticket early = admitted(*state), late = admitted(*state);
    ticket_delete(&early);
    assert_int_equal(job_table_commit(early.entry, &error), STATUS_CANCELLED);
    job_table_end(early.entry, STATUS_CANCELLED, NULL);
    assert_int_equal(state_of(&early), JOB_CANCELLED);

    assert_ok(job_table_commit(late.entry, &error), &error);
    ticket_delete(&late);
    assert_ok(job_table_proceed(late.entry, NULL, &error), &error);
    job_table_end(late.entry, STATUS_OK, NULL);
    assert_int_equal(state_of(&late), FORGOTTEN);
}

static enum status on_view_delete(void *ticket, const struct job_view *view, struct error *unused)
{
    (void)unused;
    ticket_delete(ticket);
    assert_string_equal(view->reply, "123");
    return STATUS_OK;
}

static void a_reply_lasts_while_it_is_read(void **state)
{
    struct ticket ticket = finished(*state, "123");
    assert_ok(job_table_visit(*state, &administrator, ticket.view.id, on_view_delete, &ticket, &error), &error);
    assert_int_equal(state_of(&ticket), FORGOTTEN);
}

static void a_stop_cancels_and_admits_no_more(void **state)
{
    struct ticket ticket = admitted(*state);
    job_table_stop(*state);
    assert_int_equal(job_table_proceed(ticket.entry, NULL, &error), STATUS_CANCELLED);
    assert_busy(*state, "stopping");
    job_table_end(ticket.entry, STATUS_CANCELLED, NULL);
}

#define job_table_test(test) cmocka_unit_test_setup_teardown(test, job_table_setup, job_table_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        job_table_test(the_first_to_end_is_the_first_to_go),
        job_table_test(replies_are_bounded_in_bytes),
        job_table_test(a_job_ages_from_its_end),
        job_table_test(a_job_holds_its_place_until_it_ends_even_if_forgotten),
        job_table_test(a_job_is_either_cancelled_or_committed),
        job_table_test(a_reply_lasts_while_it_is_read),
        job_table_test(a_stop_cancels_and_admits_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
