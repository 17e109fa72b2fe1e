/* The barriers of kernels/sync, played by threads. What the threads exchange is not atomic, so the unit tests can
 * check its values and ThreadSanitizer can check its ordering. */
#ifndef TESTS_UNIT_RUNTIME_BARRIER_FIXTURE_H
#define TESTS_UNIT_RUNTIME_BARRIER_FIXTURE_H

enum { BARRIER_FIXTURE_MAX_RANKS = 8, BARRIER_FIXTURE_MAX_BLOCKS = 3 };

enum protocol {
    PROTOCOL_COUNTER,  /* counter_barrier, among the blocks of one rank */
    PROTOCOL_EXCHANGE, /* post, await and collect, among ranks of one block */
    PROTOCOL_NEAR,     /* meeting_of_blocks, where every block polls the inbox */
    PROTOCOL_FAR,      /* meeting_of_blocks, where one block polls and opens a gate */
};

struct barrier_fixture {
    enum protocol protocol;
    unsigned ranks, blocks, rounds;
};

/* Runs a thread for each block of each rank, with random delays. Gives the number of rounds in which a thread saw
 * just what the others had written, summed over the threads: ranks * blocks * rounds when all is well. */
unsigned barrier_fixture_run(struct barrier_fixture plan);

#endif
