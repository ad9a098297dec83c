/* The files that a program which goes through a tree depth first will come to next. Used by one
 * thread at a time. */
#pragma once

#include "core/catalog.h"

typedef struct Route Route;

/* From just after `key`. */
Route *route_new(Catalog *catalog, const char *key, bool by_hash);
void route_free(Route *route);

/* Gives each folder as well, once it has gone into it; NULL at the end. May wait for a listing. */
Object *route_next(Route *route);
/* The keys of some of the folders that lie just ahead, each once. */
GPtrArray *route_folders_ahead(Route *route);

/* Whether few names lie between two files of one folder, in this order. */
bool route_is_short(Catalog *catalog, const char *from, const char *to, bool by_hash);
