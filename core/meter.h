/* How far each of the process's transfers has come. Safe from any thread. */
#pragma once

#include "core/store.h"

typedef struct Meter Meter;

typedef struct {
    Store *store;
    char *key;
    bool is_upload;
    uint64_t done, size;
    bool size_is_final; /* else the writer may still add to it */
    double seconds, bytes_per_second;
} MeterReading;

/* An upload shows for as long as its meter lives, and a download only while it is in use. */
Meter *meter_new(Store *store, const char *key, bool is_upload);
void meter_free(Meter *meter);

void meter_set_size(Meter *meter, uint64_t size, bool is_final);
/* A download is in use between these two, and for a moment after. */
void meter_begin(Meter *meter);
void meter_end(Meter *meter, uint64_t bytes);
void meter_add(Meter *meter, uint64_t bytes);

/* Of MeterReading, the oldest first. */
GArray *meters_read(void);
