#include "core/delivery.h"

#include "core/log.h"

/* Each lost race means that another writer got through, so only a faulty store reaches this. */
#define MOST_LOST_RACES 1000

struct Delivery {
    Lake *lake;
    Draft *draft;
    char *token;
    char **properties;

    Target *target; /* NULL until it is chosen */
    Object *twin;
    bool claims_key;
    uint32_t variant;      /* of the target, for a landing */
    uint32_t lost_variant; /* the last that another writer was ahead for */
    unsigned lost_races;
};

void place_assign(Place *place, const Place *other) {
    Place copy = {g_strdup(other->path), g_strdup(other->partition), NULL};
    object_assign(&copy.replaces, other->replaces);
    place_clear(place);
    *place = copy;
}

void place_clear(Place *place) {
    g_clear_pointer(&place->path, g_free);
    g_clear_pointer(&place->partition, g_free);
    object_assign(&place->replaces, NULL);
}

static char *variant_key(const Place *place, uint32_t variant) {
    g_autofree char *folder = key_parent(place->path);
    g_autofree char *name = variant_name(key_name(place->path), variant);
    return g_strconcat(folder, place->partition ? place->partition : "", name, NULL);
}

char *place_key(const Place *place) {
    return place->replaces ? g_strdup(place->replaces->key) : variant_key(place, 1);
}

Delivery *delivery_new(Lake *lake, const DeliveryStart *start, GError **error) {
    const Transfers *transfers = &lake->config.transfers;
    g_autoptr(Buffer) bytes =
        start->bytes ? buffer_ref(start->bytes) : buffer_new(transfers->budget);
    Draft *draft = draft_new(transfers, start->base, bytes, start->keep_sent, error);
    if (!draft)
        return NULL;
    Delivery *delivery = g_new(Delivery, 1);
    *delivery = (Delivery){
        .lake = lake,
        .draft = draft,
        .token = start->token ? g_strdup(start->token) : g_uuid_string_random(),
        .properties = g_strdupv(start->properties),
    };
    return delivery;
}

static void drop_target(Delivery *delivery) {
    if (delivery->claims_key)
        lake_unclaim(delivery->lake, delivery->target->key);
    delivery->claims_key = false;
    g_clear_pointer(&delivery->target, target_free);
    object_assign(&delivery->twin, NULL);
}

void delivery_free(Delivery *delivery) {
    draft_free(delivery->draft);
    drop_target(delivery);
    g_strfreev(delivery->properties);
    g_free(delivery->token);
    g_free(delivery);
}

Draft *delivery_draft(Delivery *delivery) {
    return delivery->draft;
}

bool delivery_turn_back(Delivery *delivery) {
    drop_target(delivery);
    delivery->lost_variant = 0;
    return draft_stop_streaming(delivery->draft);
}

static bool is_new_landing(const Place *place) {
    return place->partition && !place->replaces;
}

static void aim(Delivery *delivery, const Place *place, const char *key, const Object *replaces,
                int64_t mtime) {
    const char *name = key_name(place->path);
    const char *given_name = !g_str_equal(key_name(key), name) ? name
                             : replaces                        ? replaces->given_name
                                                               : NULL;
    delivery->target = target_copy(&(Target){.key = key,
                                             .replaces = replaces ? replaces->version : NULL,
                                             .token = delivery->token,
                                             .given_mtime = mtime,
                                             .given_name = given_name,
                                             .properties = delivery->properties,
                                             .yields = is_new_landing(place)});
}

static bool is_taken(Lake *lake, const Place *place, const char *key, bool *taken, GError **error) {
    g_autofree char *folder = key_parent(place->path);
    g_autofree char *next_older = NULL;
    for (;;) {
        g_autoptr(Object) found = NULL;
        if (!landings_find(lake->landings, folder, key_name(key), place->partition, next_older,
                           &found, error))
            return false;
        *taken = found && g_str_equal(found->key, key);
        if (!found || *taken)
            return true;
        g_free(next_older);
        next_older = g_strdup(found->key);
    }
}

static bool aim_at_free_variant(Delivery *delivery, const Place *place, int64_t mtime,
                                GError **error) {
    Lake *lake = delivery->lake;
    uint32_t variant = 0;
    if (delivery->twin && g_str_equal(key_name(delivery->twin->key), key_name(place->path)))
        variant = 1;
    else if (delivery->twin)
        g_free(variant_parse(key_name(delivery->twin->key), &variant));
    delivery->variant = MAX(variant, delivery->lost_variant);
    while (!delivery->claims_key) {
        g_autofree char *key = variant_key(place, ++delivery->variant);
        bool taken = false;
        if (strlen(key_name(key)) > NAME_MAX)
            return error_set(error, ENAMETOOLONG,
                             "this hour has the name already, and it is too long to be numbered");
        if (!lake->store->ops->check_key(lake->store, key, error) ||
            !is_taken(lake, place, key, &taken, error))
            return false;
        delivery->claims_key = !taken && lake_claim(lake, key);
        if (delivery->claims_key)
            aim(delivery, place, key, NULL, mtime);
    }
    return true;
}

static bool choose_target(Delivery *delivery, const Place *place, int64_t mtime, GError **error) {
    Lake *lake = delivery->lake;
    drop_target(delivery);
    if (!is_new_landing(place)) {
        g_autofree char *key = place_key(place);
        aim(delivery, place, key, place->replaces, mtime);
        return lake->store->ops->check_key(lake->store, key, error);
    }
    g_autofree char *folder = key_parent(place->path);
    if (!lake_find_landing(lake, folder, key_name(place->path), place->partition, &delivery->twin,
                           error))
        return false;
    if (!delivery->twin || !lake->config.replace)
        return aim_at_free_variant(delivery, place, mtime, error);
    aim(delivery, place, delivery->twin->key, delivery->twin, mtime);
    return true;
}

/* Learns what is at the key now, and tells whether the draft can try for the next free one. */
static bool recover_from_race(Delivery *delivery, const Place *place, const GError *failure) {
    int code = error_code(failure);
    g_autoptr(Object) winner = NULL;
    if ((code != EEXIST && code != ESTALE) || !delivery->target ||
        !lake_stat(delivery->lake, delivery->target->key, &winner, NULL))
        return false;
    /* ESTALE may also be about the base, which another try would not cure. */
    bool lost = code == EEXIST ||
                g_strcmp0(winner ? winner->version : NULL, delivery->target->replaces) != 0;
    if (!lost || !is_new_landing(place) || ++delivery->lost_races > MOST_LOST_RACES ||
        !delivery_turn_back(delivery))
        return false;
    delivery->lost_variant = winner ? 0 : delivery->variant;
    return true;
}

bool delivery_stream(Delivery *delivery, const Place *place, int64_t mtime, GError **error) {
    while (draft_needs_stream(delivery->draft)) {
        g_autoptr(GError) failure = NULL;
        if (choose_target(delivery, place, mtime, &failure) &&
            draft_stream_to(delivery->draft, delivery->target, delivery->twin, &failure))
            break;
        if (!recover_from_race(delivery, place, failure))
            return error_copy(error, failure);
    }
    return true;
}

static Object *try_commit(Delivery *delivery, const Place *place, int64_t mtime, GError **error) {
    if (!delivery_stream(delivery, place, mtime, error))
        return NULL;
    if (draft_is_streaming(delivery->draft))
        return draft_commit_stream(delivery->draft, error);
    if (!choose_target(delivery, place, mtime, error))
        return NULL;
    return draft_commit_whole(delivery->draft, delivery->target, delivery->twin, error);
}

Object *delivery_commit(Delivery *delivery, const Place *place, int64_t mtime, bool *stored,
                        GError **error) {
    Object *object = NULL;
    while (!object) {
        g_autoptr(GError) failure = NULL;
        object = try_commit(delivery, place, mtime, &failure);
        if (!object && !recover_from_race(delivery, place, failure)) {
            error_copy(error, failure);
            return NULL;
        }
    }
    *stored = object != delivery->twin;
    if (*stored)
        lake_note(delivery->lake, object->key, object);
    g_autoptr(GError) untimed = NULL;
    if (mtime != NO_TIME && !lake_set_mtime(delivery->lake, &object, mtime, &untimed))
        log_warning("'%s' is stored, but not its time, so rsync will send it again: %s",
                    object->key, untimed->message);
    return object;
}
