/* Prints a daemon's status. A field that it lacks, as another version's may, counts as empty. */
#pragma once

#include "tools/json.h"

void show_as_text(const cJSON *status);
void show_as_metrics(const cJSON *status);

static inline uint64_t count_in(const cJSON *object, const char *name) {
    const cJSON *field = cJSON_GetObjectItem(object, name);
    return cJSON_IsNumber(field) ? (uint64_t)field->valuedouble : 0;
}

static inline const char *text_in(const cJSON *object, const char *name) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(object, name));
    return text ? text : "";
}

#define FOR_EACH_IN(item, object, name)                                                            \
    for (const cJSON *list = cJSON_GetObjectItem(object, name),                                    \
                     *(item) = list ? list->child : NULL;                                          \
         (item); (item) = (item)->next)
