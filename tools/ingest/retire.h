/* Moves or deletes a source file once it has landed. */
#pragma once

#include "tools/ingest/ingest.h"

/* A file that has changed since it was read stays, with ESTALE. */
bool retire_arrival(Pass *pass, Arrival *arrival, GError **error);
