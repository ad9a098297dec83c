/* The ledger of files and the last row of each key, in SQLite. docs/formats.md describes it. Used
 * by one thread at a time. */
#pragma once

#include "core/object.h"
#include "tools/watch/records.h"

typedef struct State State;

/* Takes the file for this process alone. It is refused if it is another source's or key's. */
State *state_open(const char *path, const char *source, const char *primary_key, GError **error);
/* Forgets what is not saved. */
void state_close(State *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(State, state_close)

bool state_has(State *state, const Object *file, bool *has, GError **error);

/* The changes for one file lie between the first and either of the others. */
bool state_begin_file(State *state, GError **error);
bool state_record_file(State *state, const Object *file, GError **error);
bool state_drop_file(State *state, GError **error);
/* A RowJudge. */
bool state_judge_row(void *state, const void *key, size_t key_length, const uint8_t *hash,
                     Change *change, GError **error);

/* Both are about all files since the last of either. */
bool state_save(State *state, GError **error);
void state_revert(State *state);
