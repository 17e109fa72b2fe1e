#include "tests/unit/runtime/barrier_fixture.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#include "kernels/sync/all_gather.h"

enum { AMPLE_MILLISECONDS = 120000, LONGEST_DELAY_NANOSECONDS = 200000 };

struct stage {
    struct receive_buffer receive_buffers[BARRIER_FIXTURE_MAX_RANKS];
    struct grid_words grids[BARRIER_FIXTURE_MAX_RANKS];
    /* What each block wrote outside any payload before it met the others, by the round's parity. */
    uint64_t notes[2][BARRIER_FIXTURE_MAX_RANKS][BARRIER_FIXTURE_MAX_BLOCKS];
    uint64_t cancel;
    struct barrier_fixture plan;
};

struct player {
    struct stage *stage;
    struct peer_table peer_table;
    unsigned block, seed, right_rounds;
    pthread_t thread;
};

/* No two are alike, so a value from another round, rank or place is seen to be wrong. */
static uint64_t token(uint64_t round, unsigned rank, unsigned place)
{
    return round << 32 | rank << 16 | place;
}

/* Every length from none to the largest has its turn. */
static unsigned payload_words(uint64_t round)
{
    return round % (ALL_GATHER_WORDS + 1);
}

static void dawdle(struct player *player)
{
    if (rand_r(&player->seed) % 4 == 0)
        nanosleep(&(struct timespec){.tv_nsec = rand_r(&player->seed) % LONGEST_DELAY_NANOSECONDS}, NULL);
}

static bool all_gather(struct player *player, uint64_t round)
{
    struct stage *stage = player->stage;
    const struct peer_table *peer_table = &player->peer_table;
    struct grid_words *grid = &stage->grids[peer_table->rank];
    struct timeout timeout = timeout_of(AMPLE_MILLISECONDS, &stage->cancel);
    if (stage->plan.protocol == PROTOCOL_COUNTER)
        return counter_barrier(&grid->arrivals, player->block, stage->plan.blocks, timeout);

    uint64_t payload[ALL_GATHER_WORDS];
    unsigned words = payload_words(round);
    for (unsigned i = 0; i < ALL_GATHER_WORDS; i++)
        payload[i] = token(round, peer_table->rank, i);
    if (stage->plan.protocol != PROTOCOL_EXCHANGE)
        return all_gather_of_blocks(peer_table, round, grid, player->block, stage->plan.blocks, payload, words,
                                    timeout) == 0;
    all_gather_post(peer_table, round, payload, words);
    dawdle(player);
    return all_gather_await(peer_table, round, timeout) == 0;
}

/* The words past a payload's length must be left alone. */
static bool payloads_are_right(const struct player *player, uint64_t round)
{
    uint64_t received[BARRIER_FIXTURE_MAX_RANKS * ALL_GATHER_WORDS] = {0};
    unsigned words = payload_words(round);
    all_gather_collect(&player->peer_table, round, received, ALL_GATHER_WORDS, words);
    for (unsigned rank = 0; rank < player->peer_table.ranks; rank++)
        for (unsigned i = 0; i < ALL_GATHER_WORDS; i++)
            if (received[rank * ALL_GATHER_WORDS + i] != (i < words ? token(round, rank, i) : 0))
                return false;
    return true;
}

static bool notes_are_right(const struct stage *stage, uint64_t round)
{
    for (unsigned rank = 0; rank < stage->plan.ranks; rank++)
        for (unsigned block = 0; block < stage->plan.blocks; block++)
            if (stage->notes[round % 2][rank][block] != token(round, rank, block))
                return false;
    return true;
}

static void *play(void *argument)
{
    struct player *player = argument;
    struct stage *stage = player->stage;
    for (uint64_t round = 1; round <= stage->plan.rounds; round++) {
        dawdle(player);
        stage->notes[round % 2][player->peer_table.rank][player->block] =
            token(round, player->peer_table.rank, player->block);
        if (!all_gather(player, round))
            break;
        dawdle(player);
        player->right_rounds += notes_are_right(stage, round) &&
                                (stage->plan.protocol == PROTOCOL_COUNTER || payloads_are_right(player, round));
    }
    return NULL;
}

static struct player player_of(struct stage *stage, unsigned index)
{
    struct barrier_fixture plan = stage->plan;
    struct player player = {
        .stage = stage,
        .peer_table = {.rank = index / plan.blocks, .ranks = plan.ranks, .near = plan.protocol != PROTOCOL_FAR},
        .block = index % plan.blocks,
        .seed = index + 1,
    };
    for (unsigned rank = 0; rank < plan.ranks; rank++)
        player.peer_table.receive_buffers[rank] = &stage->receive_buffers[rank];
    return player;
}

unsigned barrier_fixture_run(struct barrier_fixture plan)
{
    assert(plan.ranks <= BARRIER_FIXTURE_MAX_RANKS && plan.blocks <= BARRIER_FIXTURE_MAX_BLOCKS);
    struct stage stage = {.plan = plan};
    struct player players[BARRIER_FIXTURE_MAX_RANKS * BARRIER_FIXTURE_MAX_BLOCKS];
    unsigned started = 0, right_rounds = 0;
    for (; started < plan.ranks * plan.blocks; started++) {
        players[started] = player_of(&stage, started);
        if (pthread_create(&players[started].thread, NULL, play, &players[started]) != 0) {
            store_release(&stage.cancel, 1, SCOPE_SYSTEM);
            break;
        }
    }
    for (unsigned i = 0; i < started; i++) {
        pthread_join(players[i].thread, NULL);
        right_rounds += players[i].right_rounds;
    }
    return right_rounds;
}
