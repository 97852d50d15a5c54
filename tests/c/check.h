#pragma once

#include <runnel/runnel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(bool holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: failed: %s\nlast error: %s\n", line, condition, runnel_last_error());
  exit(EXIT_FAILURE);
}

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == RUNNEL_OK)
#define FAILS(call, status, word) CHECK((call) == (status) && strstr(runnel_last_error(), word))
#define REFUSED(call, word) FAILS(call, RUNNEL_ERROR, word)
#define SAME(text, expected) CHECK(strcmp(text, expected) == 0)
