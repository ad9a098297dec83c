/* The store behind file:// sources: a local folder. */
#pragma once

#include "core/store.h"

Store *local_store_new(const char *directory, GError **error);
