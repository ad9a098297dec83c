/* What a server has shown of its checksums, conditions and listings. Safe from any thread. */
#pragma once

#include <stdatomic.h>

#include "s3/exchange.h"

typedef enum {
    CONDITIONS_UNKNOWN,
    CONDITIONS_KEPT,
    CONDITIONS_IGNORED,
    CONDITIONS_REFUSED
} Conditions;

/* All zero is a server of which nothing is known. */
typedef struct {
    atomic_bool
        is_known; /* to do all that hourfs asks; others may take a CRC and never look at it */
    atomic_bool refuses_crc;
    atomic_bool loses_keys; /* from a listing that has start-after */
    _Atomic Conditions conditions;
} Traits;

/* From any reply. */
void traits_note_server(Traits *traits, const Exchange *exchange);
/* From a failure. True if the request will now go without something that it had. */
bool traits_learn(Traits *traits, const Exchange *exchange);
/* Warns, once, if they are not kept. */
void traits_set_conditions(Traits *traits, Conditions conditions);
/* Whether a header, "name: value", may be sent. */
bool traits_allow(const Traits *traits, const char *method, const char *header);
