#include "daemon/jobs/call/name_list.h"

#include <sys/param.h>

#include "daemon/jobs/operands/operands.h"

/* No name is longer. A path is cut here. */
#define ITEM_MAX 200

void name_list_init(struct name_list *list)
{
    list->size = 0;
    list->is_cut = false;
}

/* The item that begins at *offset, which moves past it. */
static struct span item_take(const struct name_list *list, size_t *offset)
{
    const char *start = list->text + *offset + 1, *end = list->text + list->size;
    const char *space = memchr(start, ' ', (size_t)(end - start));
    *offset = (size_t)((space ? space : end) - list->text);
    return (struct span){start, (size_t)(list->text + *offset - start)};
}

void name_list_add(struct name_list *list, struct span name)
{
    name.size = MIN(name.size, ITEM_MAX);
    if (list->is_cut || name.size == 0)
        return;
    for (size_t offset = 0; offset < list->size;) {
        struct span item = item_take(list, &offset);
        if (item.size == name.size && memcmp(item.start, name.start, name.size) == 0)
            return;
    }
    list->is_cut = list->size + 1 + name.size > sizeof list->text;
    if (list->is_cut)
        return;
    list->text[list->size] = ' ';
    memcpy(list->text + list->size + 1, name.start, name.size);
    list->size += 1 + name.size;
}

static void operand_add(struct name_list *list, const struct operand *operand)
{
    if (operand->text.start && operand->form == FORM_NAME)
        name_list_add(list, operand->text);
}

static void text_add(struct name_list *list, const char *text)
{
    if (text)
        name_list_add(list, (struct span){text, strlen(text)});
}

void name_list_add_parameters(struct name_list *list, const struct parameters *parameters)
{
    text_add(list, parameters->table);
    text_add(list, parameters->path);
    operand_add(list, &parameters->matrix);
#define X(name, parameter, kind) operand_add(list, &parameters->name);
    OPERANDS(X)
#undef X
    text_add(list, parameters->store);
}

void name_list_add_list(struct name_list *list, const struct name_list *more)
{
    for (size_t offset = 0; offset < more->size;)
        name_list_add(list, item_take(more, &offset));
    list->is_cut |= more->is_cut;
}
