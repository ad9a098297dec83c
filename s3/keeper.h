/* Holds the keys to sign with, and renews them before they expire. Safe from any thread. */
#pragma once

#include "s3/credentials.h"

typedef struct Keeper Keeper;

/* With no keys to be found, `keeper` is left as it is. The query's region and bundle are lent. */
bool keeper_open(const KeyQuery *query, Keeper **keeper, GError **error);
void keeper_free(Keeper *keeper);

/* Never waits. `generation` tells these keys from later ones. */
Credentials *keeper_get(Keeper *keeper, unsigned *generation);
/* For keys that were refused. Waits for their source, unless that has just been asked. */
bool keeper_has_newer(Keeper *keeper, unsigned generation);
