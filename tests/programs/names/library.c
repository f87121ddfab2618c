/* Data that fields.c only declares. */
volatile long in_library[4] = {1};
volatile long *sums;
