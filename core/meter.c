#include "core/meter.h"

#include "core/sync.h"

/* The rate is that of the last one or two such periods. */
#define PERIOD_SECONDS 2.0

typedef struct {
    double time;
    uint64_t done;
} Mark;

struct Meter {
    GList link;
    MeterReading now;
    double began, last_use;
    unsigned users;
    Mark older, newer;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GQueue meters;

Meter *meter_new(Store *store, const char *key, bool is_upload) {
    double now = clock_now();
    Meter *meter = g_new(Meter, 1);
    *meter = (Meter){.link.data = meter,
                     .now = {store, g_strdup(key), is_upload},
                     .began = now,
                     .older.time = now,
                     .newer.time = now};
    LOCKED(&lock);
    g_queue_push_tail_link(&meters, &meter->link);
    return meter;
}

void meter_free(Meter *meter) {
    LOCKED(&lock);
    g_queue_unlink(&meters, &meter->link);
    g_free(meter->now.key);
    g_free(meter);
}

void meter_set_size(Meter *meter, uint64_t size, bool is_final) {
    LOCKED(&lock);
    meter->now.size = size;
    meter->now.size_is_final = is_final;
}

static void move_marks_locked(Meter *meter, double now) {
    if (now < meter->newer.time + PERIOD_SECONDS)
        return;
    bool has_stood = now > meter->last_use + PERIOD_SECONDS * 2;
    meter->older = has_stood ? (Mark){now - PERIOD_SECONDS, meter->now.done} : meter->newer;
    meter->newer = (Mark){now, meter->now.done};
}

static void add_locked(Meter *meter, uint64_t bytes) {
    double now = clock_now();
    move_marks_locked(meter, now);
    meter->now.done += bytes;
    meter->last_use = now;
}

void meter_begin(Meter *meter) {
    LOCKED(&lock);
    meter->users++;
}

void meter_end(Meter *meter, uint64_t bytes) {
    LOCKED(&lock);
    meter->users--;
    add_locked(meter, bytes);
}

void meter_add(Meter *meter, uint64_t bytes) {
    LOCKED(&lock);
    add_locked(meter, bytes);
}

static bool shows_locked(const Meter *meter, double now) {
    return meter->now.is_upload || meter->users > 0 ||
           (meter->now.done < meter->now.size && now < meter->last_use + PERIOD_SECONDS);
}

static void reading_clear(void *reading) {
    g_free(((MeterReading *)reading)->key);
}

GArray *meters_read(void) {
    GArray *readings = g_array_new(false, false, sizeof(MeterReading));
    g_array_set_clear_func(readings, reading_clear);
    LOCKED(&lock);
    double now = clock_now();
    for (const GList *link = meters.head; link; link = link->next) {
        Meter *meter = link->data;
        if (!shows_locked(meter, now))
            continue;
        move_marks_locked(meter, now);
        MeterReading reading = meter->now;
        reading.key = g_strdup(reading.key);
        reading.seconds = now - meter->began;
        reading.bytes_per_second =
            (double)(reading.done - meter->older.done) / MAX(now - meter->older.time, 0.001);
        /* Bytes may go more than once. */
        reading.done = MIN(reading.done, reading.size);
        g_array_append_val(readings, reading);
    }
    return readings;
}
