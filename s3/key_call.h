/* One blocking request to a service that hands out keys. */
#pragma once

#include "s3/exchange.h"

typedef struct {
    const char *source; /* for messages */
    const char *method, *url, *body;
    GPtrArray *headers; /* "name: value"; may be NULL */
    const char *ca_bundle;
    bool is_local; /* so no proxy may see it */
    bool is_probe; /* nobody may be there, so it is tried once, and briefly */
} KeyCall;

/* Gives the body of a successful reply. */
GString *key_call_run(const KeyCall *call, GError **error);

/* The contents of a token's file. Read it for each call, as it is replaced before it expires. */
char *token_read(const char *path, GError **error);
