#include "daemon/jobs/actions/actions.h"
#include "daemon/jobs/actions/result.h"
#include "daemon/jobs/operands/matrix_operand.h"

#define WATCH_SECONDS 0.025

static enum status solve_check(const struct call *call, struct error *error)
{
    const struct parameters *parameters = &call->parameters;
    if (parameters->method == SOLVE_JACOBI && parameters->preconditioner)
        return fail(error, STATUS_INVALID,
                    "preconditioner is only for method=cg; leave it out, since Jacobi divides by the diagonal anyway");
    if (parameters->method == SOLVE_CG && parameters->sync == SYNC_RELAXED)
        return fail(error, STATUS_INVALID, "sync=relaxed is only for method=jacobi; leave it out, or ask for jacobi");
    enum status status = matrix_operand_check(parameters, error);
    return status == STATUS_OK ? result_check(parameters, error) : status;
}

struct watch {
    const struct call *call;
    struct error stop_reason; /* Its status is STATUS_OK until the progress callback stops the solve. */
    bool queued;              /* A solve that ends within its first slice never joins. */
    struct fifo_ticket ticket;
};

static void watch_leave_queue(struct watch *watch)
{
    if (watch->queued)
        fifo_lock_leave(watch->call->resources->solve_lock, &watch->ticket);
    watch->queued = false;
}

/* Between two slices the solve holds no rank, so it can wait here. Out of time, it goes on to finish at once. */
static bool on_progress(void *context, uint64_t iterations, double residual)
{
    struct watch *watch = context;
    const struct call *call = watch->call;
    struct fifo_lock *solve_lock = call->resources->solve_lock;
    watch_leave_queue(watch);
    fifo_lock_join(solve_lock, &watch->ticket, matrix_describe(call->matrix).ranks);
    watch->queued = true;
    while (call_watch(call, (struct progress){iterations, residual}, &watch->stop_reason) == STATUS_OK)
        if (clock_now() > call->deadline || fifo_lock_await(solve_lock, &watch->ticket, clock_now() + WATCH_SECONDS))
            return true;
    return false;
}

static struct solve_request request_make(const struct call *call, struct watch *watch)
{
    const struct parameters *parameters = &call->parameters;
    return (struct solve_request){
        .matrix = call->matrix,
        .b = call->operands.b.array,
        .x0 = call->operands.x0.array,
        .method = parameters->method,
        .preconditioned = parameters->preconditioner,
        .relaxed = parameters->sync == SYNC_RELAXED,
        .rtol = parameters->rtol,
        .atol = parameters->atol,
        .max_iterations = parameters->max_iterations,
        .deadline = call->deadline,
        .watcher = on_progress,
        .context = watch,
    };
}

static enum status solve_run(struct call *call, struct reply *reply, struct error *error)
{
    struct watch watch = {.call = call};
    struct solve_request request = request_make(call, &watch);
    struct solve_result solved;
    enum status status = engine_solve(&request, &solved, error);
    watch_leave_queue(&watch);
    if (status == STATUS_CANCELLED && watch.stop_reason.status != STATUS_OK) {
        *error = watch.stop_reason;
        return error->status;
    }
    if (status != STATUS_OK)
        return status;
    /* The progress callback learns the last figures, but the work is done, so a request to stop is passed over. */
    (void)call_watch(call, (struct progress){solved.iterations, solved.residual}, &watch.stop_reason);

    struct result_array array = {.values = solved.array};
    struct shape shape = shape_flat(array_count(solved.array));
    struct result result = {.arrays = &array, .shape = &shape, .report = &solved.report, .solve = &solved};
    status = result_deliver(call, &result, reply, error);
    array_release(solved.array);
    return status;
}

const struct action solve_action = {
    .job = "solve",
    .iterates = true,
    .scope = SCOPE_SOLVE,
    .main = {PARAMETER_B, LIFETIME_REQUEST},
    .check = solve_check,
    .run = solve_run,
};
