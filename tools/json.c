#include "tools/json.h"

#include <inttypes.h>

#include "core/log.h"

cJSON *json_text(const char *text) {
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? cJSON_CreateString(valid) : cJSON_CreateNull();
}

void json_add_text(cJSON *object, const char *name, const char *text) {
    cJSON_AddItemToObject(object, name, json_text(text));
}

void json_add_count(cJSON *object, const char *name, uint64_t count) {
    g_autofree char *digits = g_strdup_printf("%" PRIu64, count);
    cJSON_AddRawToObject(object, name, digits);
}

void json_print(const cJSON *value) {
    g_autofree char *line = cJSON_PrintUnformatted(value);
    log_output("%s", line);
}
