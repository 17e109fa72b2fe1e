#include "daemon/query/check/values/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/spelling.h"

static int64_t index_clamp(int64_t index, int64_t step, int64_t length)
{
    if (index < 0)
        return index < -length ? -(step < 0) : index + length;
    return index < length ? index : length - (step < 0);
}

struct slice_range slice_range_of(int64_t start, int64_t stop, int64_t step, uint64_t length)
{
    start = index_clamp(start, step, (int64_t)length);
    stop = index_clamp(stop, step, (int64_t)length);
    int64_t distance = step > 0 ? stop - start : start - stop;
    uint64_t stride = step > 0 ? (uint64_t)step : -(uint64_t)step;
    return distance > 0 ? (struct slice_range){(uint64_t)start, ((uint64_t)distance - 1) / stride + 1}
                        : (struct slice_range){0};
}

/* With a list of NULL it only counts. */
static size_t names_list(const struct syntax *tree, const char **list, size_t count)
{
    if (syntax_is(tree, TOKEN_NAME) && list)
        list[count] = tree->token.string.start;
    count += syntax_is(tree, TOKEN_NAME);
    FOR_CHILDREN (child, tree)
        count = names_list(child, list, count);
    return count;
}

static int name_compare(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void rows_find(struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        names->most_dimensions = MAX(names->most_dimensions, names->arrays[i].shaped.shape.dimensions);
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < names->count && names->most_dimensions > 0; i++) {
        const struct shape *shape = &names->arrays[i].shaped.shape;
        if (shape->dimensions != names->most_dimensions)
            continue;
        uint64_t rows = slice_range_of(names->slice.start, names->slice.stop, 1, shape->extents[0]).count;
        least = MIN(least, rows);
        names->rows = MAX(names->rows, rows);
    }
    names->has_rows = least == names->rows;
}

enum status names_resolve(struct names *names, const struct syntax *trees, size_t count, struct arena *arena,
                          struct error *error)
{
    if (names->table) {
        names->has_rows = true;
        names->rows = slice_range_of(names->slice.start, names->slice.stop, 1, names->table->rows).count;
        return STATUS_OK;
    }
    size_t written = 0, distinct = 0;
    for (size_t i = 0; i < count; i++)
        written = names_list(&trees[i], NULL, written);
    const char **sorted = names->sorted = ARENA_NEW(arena, const char *, written, error);
    if (!sorted)
        return error->status;
    for (size_t i = 0, listed = 0; i < count; i++)
        listed = names_list(&trees[i], sorted, listed);
    qsort(sorted, written, sizeof *sorted, name_compare);
    for (size_t i = 0; i < written; i++)
        if (distinct == 0 || strcmp(sorted[i], sorted[distinct - 1]) != 0)
            sorted[distinct++] = sorted[i];

    names->arrays = ARENA_NEW(arena, struct stored, distinct, error);
    if (!names->arrays)
        return error->status;
    names->count = distinct;
    store_get_many(names->store, STORED_ARRAY, sorted, distinct, names->arrays);
    rows_find(names);
    return STATUS_OK;
}

void names_release(struct names *names)
{
    for (; names->count > 0; names->count--)
        array_release(names->arrays[names->count - 1].shaped.array);
}

const struct shaped_array *names_find_array(const struct names *names, const char *name)
{
    const char **found = bsearch(&name, names->sorted, names->count, sizeof name, name_compare);
    const struct shaped_array *array = found ? &names->arrays[found - names->sorted].shaped : NULL;
    return array && array->array ? array : NULL;
}

/* Weights along the rows are sliced with the data, and weights along another axis are not. */
bool names_slice_applies(const struct names *names, const struct shape *shape)
{
    if (!names->slice.is_given || shape->dimensions == 0)
        return false;
    for (size_t i = 0; i < names->count; i++) {
        const struct shape *other = &names->arrays[i].shaped.shape;
        if (other->dimensions == names->most_dimensions && other->extents[0] == shape->extents[0])
            return true;
    }
    return names->table != NULL;
}

struct nearest_array {
    struct span unknown;
    struct spelling spelling;
    char name[STORE_NAME_MAX + 1];
};

static void nearest_offer(void *context, const char *name, const struct stored *value)
{
    (void)value;
    struct nearest_array *nearest = context;
    spelling_offer(&nearest->spelling, nearest->unknown.start, nearest->unknown.size, name);
    if (nearest->spelling.nearest == name)
        snprintf(nearest->name, sizeof nearest->name, "%s", name);
}

enum status names_refuse_array(const struct names *names, struct span name, struct error *error)
{
    if (store_check_access(names->store, name.start, ACCESS_READ, error) != STATUS_OK)
        return error->status;
    struct nearest_array nearest = {.unknown = name};
    store_visit(names->store, STORED_ARRAY, nearest_offer, &nearest);
    if (*nearest.name)
        return fail(error, STATUS_INVALID, "there is no stored array \"%.*s\"; the nearest is \"%s\"", QUOTED(name),
                    nearest.name);
    return fail(error, STATUS_INVALID,
                "there is no stored array \"%.*s\"; for a column, give table=NAME or send the table as the body",
                QUOTED(name));
}
