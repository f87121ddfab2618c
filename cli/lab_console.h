/* A lab whose steps and failures go to stderr. */
#pragma once

#include "experiment/lab.h"

struct lab_observer lab_console(void);
/*
 * Closes the lab. Unless `failure` is NULL, shows it and what the failed program printed.
 * Gives the exit status.
 */
int lab_console_close(struct lab *lab, const struct error *failure);
/* Says so if standard input is a pipe, which repeated runs do not get. */
void lab_console_note_input(void);
