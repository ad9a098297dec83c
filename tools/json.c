#include "tools/json.h"

#include <inttypes.h>

#include "core/log.h"

void json_add_text(cJSON *object, const char *name, const char *text) {
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    cJSON_AddItemToObject(object, name, valid ? cJSON_CreateString(valid) : cJSON_CreateNull());
}

void json_add_count(cJSON *object, const char *name, uint64_t count) {
    g_autofree char *digits = g_strdup_printf("%" PRIu64, count);
    cJSON_AddRawToObject(object, name, digits);
}

void json_print(const cJSON *value) {
    g_autofree char *line = cJSON_PrintUnformatted(value);
    log_output("%s", line);
}
