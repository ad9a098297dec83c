/* Finds AWS keys where the AWS CLI would, and in its order. */
#pragma once

#include "s3/credentials.h"

/* May wait for a program or a service. Finding none is no error: `found` is NULL. */
bool key_chain_find(const KeyQuery *query, Credentials **found, GError **error);
