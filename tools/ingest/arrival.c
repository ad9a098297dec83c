#include "tools/ingest/ingest.h"

Arrival *arrival_new(const Object *listed, const char *path) {
    Arrival *arrival = g_new(Arrival, 1);
    *arrival =
        (Arrival){.listed = object_copy(listed), .path = g_strdup(path), .size = listed->size};
    return arrival;
}

void arrival_free(Arrival *arrival) {
    object_unref(arrival->listed);
    object_assign(&arrival->marker, NULL);
    g_free(arrival->path);
    g_free(arrival->reason);
    g_free(arrival->key);
    g_free(arrival->moved_to);
    g_free(arrival);
}

void arrival_decide(Arrival *arrival, Outcome outcome, const char *reason) {
    arrival->decided = true;
    arrival->outcome = outcome;
    g_free(arrival->reason);
    arrival->reason = g_strdup(reason);
}
