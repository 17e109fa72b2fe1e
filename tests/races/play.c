/* Plays one protocol, for ThreadSanitizer to watch. It is built once as the product is, and once for each weakening. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/runtime/barrier_fixture.h"

enum { ROUNDS = 500 };

static const struct scene {
    const char *name;
    struct barrier_fixture plan;
} scenes[] = {
    {"counter", {PROTOCOL_COUNTER, 1, 3, ROUNDS}},
    {"exchange", {PROTOCOL_EXCHANGE, 3, 1, ROUNDS}},
    {"near", {PROTOCOL_NEAR, 3, 2, ROUNDS}},
    {"far", {PROTOCOL_FAR, 3, 2, ROUNDS}},
};

static int scene_play(struct barrier_fixture plan)
{
    unsigned wrong = plan.ranks * plan.blocks * plan.rounds - barrier_fixture_run(plan);
    printf("wrong rounds: %u\n", wrong);
    return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int count, char **arguments)
{
    for (size_t i = 0; count == 2 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(arguments[1], scenes[i].name) == 0)
            return scene_play(scenes[i].plan);
    fputs("Give the name of one protocol.\n", stderr);
    return EXIT_FAILURE;
}
