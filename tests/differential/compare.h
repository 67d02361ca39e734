/*
 * The differential test. It makes random plans, carries each out as plain system calls and then
 * through twill, and compares the two after every step and at the end.
 *
 *     setting.h  what a run begins with, and which calls its plans favour
 *     step.h     the calls; plan.c chooses them and their arguments
 *     way.h      the ways of making a call; way_reference.c is the one to match
 *     world.h    the handles of a run, with its folder.h and its link.h
 *     run.h      carries out a plan; outcome.h is what it compares
 */
#ifndef TWILL_TESTS_DIFFERENTIAL_COMPARE_H
#define TWILL_TESTS_DIFFERENTIAL_COMPARE_H

#include "setting.h"

/* Runs a test named SETTING:WAY for each setting and way, and returns the program's exit status. */
int compare_all(const char *group, const struct setting *settings, size_t count);

#endif
