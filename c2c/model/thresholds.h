/* Every number that decides something in the model. docs/verdicts.md says how they work together.
 */
#pragma once

enum {
    /* In a fight, one change of hands in sixteen has this many ticks in a row on both sides. */
    TURN_TICKS = 3,
    /* A move costs about 100 ns. A line that stays longer than this loses next to nothing. */
    SHORT_TURN_NS = 100 * 1000,
    /* In that time, a core makes about this many accesses that hit. */
    HITS_OF_A_MOVE = 100,
    /* No rival that works in such turns explains the snoops in between. */
    LONG_TURN_NS = 50 * 1000 * 1000,
    /* Accesses this close are simultaneous: no turn under a lock is sampled so often that fast. */
    AT_ONCE_NS = 1 << 15,
    /* Data that is handed over, as buffers are, rests for longer than this between its users. */
    SOON_NS = 1 << 20,
    /* Turns are assumed where fewer than one in this many of the expected meetings happen... */
    SHORTFALL = 3,
    /* ... among at least this many, which chance does to one fight in four hundred. */
    EXPECTED_MEETINGS = 12,
    /* Threads meet this often by accident on some line of any large program, but no more. */
    LEAST_CONFLICTS = 4,
    /* A line that changes hands once is snooped by a load, and perhaps by the update after it. */
    SNOOPS_OF_A_MOVE = 2,
    /* Where this many of a thread's writes were sampled, so would a rival's have been. */
    WELL_SAMPLED_WRITES = 8,
    /* The confidence in a verdict that rests on this many conflicts is good to about 1 / sqrt. */
    MEDIUM_EVIDENCE = 10,
    HIGH_EVIDENCE = 30,
    /* A snoop is the hardware's word, and a conflict only our reading of the order of samples. */
    CONFLICTS_OF_A_SNOOP = 3,
    /* A finding needs about this many samples to show, so fewer cannot rule one out. */
    SAMPLES_TO_SHOW = 5,
    /* Threads with fewer samples than this ran too little to be seen in a fight. */
    SAMPLES_OF_A_RIVAL = LEAST_CONFLICTS * SAMPLES_TO_SHOW,
};

/* Different bytes must explain the conflicts this much better than bytes picked at random do. */
#define LEAST_ODDS 15.0
/* A smaller part of the conflicts is not worth a change of its own, so it makes no mixed verdict.
 */
#define LEAST_PART 0.1
/* Up to this part of a line's samples may disagree with the rest, as cold misses do. */
#define STRAY_PART 0.05

/* Findings are listed from this share, less this many standard errors. It decides nothing else. */
#define DISPLAY_FLOOR 0.001
#define FLOOR_MARGIN 1.5
/* From this sum on, what lies under the floor counts as a finding would. */
#define NOTABLE_SHARE 0.01
/* Threads meet at locks for about this long as any program starts, however little it then runs. */
#define LEAST_WAIT_SECONDS 0.01
/* Standard errors, for `diff`. High: a report has many findings, and samples are not independent.
 */
#define SIGNIFICANT 3.5
/* What a blind spot must not be able to hide, where the user names no share. */
#define USUAL_STAKE 0.05
/* Any program spends some time in the kernel, so that hides a finding only when it is most. */
#define MOSTLY 0.5
