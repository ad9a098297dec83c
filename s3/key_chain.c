#include "s3/key_chain.h"

#include <signal.h>

#include "s3/host_keys.h"
#include "s3/sts.h"

#define MOST_ROLES 16
#define PROCESS "the credential_process"
#define PROCESS_SECONDS 120

static bool from_environment(Credentials **found, GError **error) {
    return credentials_make("the environment", environment_get("AWS_ACCESS_KEY_ID"),
                            environment_get("AWS_SECRET_ACCESS_KEY"),
                            environment_get("AWS_SESSION_TOKEN"), NULL, found, error);
}

/* It would inherit the mask of a thread that blocks all signals. */
static void prepare_child(void *unused) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    alarm(PROCESS_SECONDS);
}

/* The command is never shown, as it may hold a secret. */
static bool from_process(const char *command, Credentials **found, GError **error) {
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(command, NULL, &words, NULL))
        return error_set(error, EINVAL, PROCESS " has a quote that is not closed");
    g_autofree char *output = NULL;
    g_autoptr(GError) failure = NULL;
    int status;
    if (!g_spawn_sync(NULL, words, NULL, G_SPAWN_SEARCH_PATH, prepare_child, NULL, &output, NULL,
                      &status, &failure) ||
        !g_spawn_check_wait_status(status, &failure))
        return error_set(error, EACCES, PROCESS " failed: %s", failure->message);
    return credentials_parse(PROCESS, output, found, error);
}

/* Going on with other keys, or none, would act as somebody else than the user meant. */
static bool refuse(Profile *profile, const char *setting, GError **error) {
    return !profile_get(profile, setting) ||
           error_set(error, ENOTSUP,
                     "a profile with %s needs the AWS CLI; use a second one with "
                     "credential_process = aws configure export-credentials --profile NAME",
                     setting);
}

static bool from_profile(const KeyQuery *query, Profile *profile, bool heeds_environment,
                         Credentials **found, GError **error) {
    const char *const *none = NAMES(NULL);
    Role role = {profile_choose(NULL, heeds_environment ? NAMES("AWS_ROLE_ARN") : none, profile,
                                NAMES("role_arn")),
                 profile_choose(NULL, heeds_environment ? NAMES("AWS_ROLE_SESSION_NAME") : none,
                                profile, NAMES("role_session_name")),
                 .token_file = profile_choose(
                     NULL, heeds_environment ? NAMES("AWS_WEB_IDENTITY_TOKEN_FILE") : none, profile,
                     NAMES("web_identity_token_file"))};
    if (role.token_file)
        return role.arn ? sts_assume(query, profile, &role, found, error)
                        : error_set(error, EINVAL, "a web identity needs AWS_ROLE_ARN or role_arn");
    if (!refuse(profile, "sso_session", error) || !refuse(profile, "sso_start_url", error))
        return false;
    if (!profile_get(profile, KEYS_IN_CREDENTIALS_FILE) && !refuse(profile, "login_session", error))
        return false;
    const char *command = profile_get(profile, "credential_process");
    if (command && !profile_get(profile, KEYS_IN_CREDENTIALS_FILE))
        return from_process(command, found, error);
    return credentials_make("the AWS profile", profile_get(profile, "aws_access_key_id"),
                            profile_get(profile, "aws_secret_access_key"),
                            profile_get(profile, "aws_session_token"), NULL, found, error);
}

static bool from_named_source(const KeyQuery *query, Profile *profile, Credentials **found,
                              GError **error) {
    const char *name = profile_get(profile, "credential_source");
    if (g_ascii_strcasecmp(name, "Environment") == 0)
        return from_environment(found, error);
    if (g_ascii_strcasecmp(name, "EcsContainer") == 0)
        return container_keys(query, found, error);
    if (g_ascii_strcasecmp(name, "Ec2InstanceMetadata") == 0)
        return instance_keys(profile, found, error);
    return error_set(error, EINVAL,
                     "credential_source takes Environment, EcsContainer or Ec2InstanceMetadata");
}

static bool assumes_role(Profile *profile) {
    return profile_get(profile, "role_arn") && !profile_get(profile, "web_identity_token_file");
}

/* Follows source_profile, adding each profile with a role to `roles`, to the keys at the end. */
static bool find_first_keys(const KeyQuery *query, GPtrArray *roles, Credentials **found,
                            GError **error) {
    while (roles->len <= MOST_ROLES) {
        Profile *last = roles->pdata[roles->len - 1];
        const char *name = profile_get(last, "source_profile");
        if (!refuse(last, "mfa_serial", error))
            return false;
        if (!name == !profile_get(last, "credential_source"))
            return error_set(error, EINVAL, "a profile with role_arn has %s credential_source",
                             name ? "both source_profile and" : "neither source_profile nor");
        if (!name)
            return from_named_source(query, last, found, error);
        g_autoptr(GHashTable) source = profile_load(name, error);
        if (!source)
            return false;
        if (!assumes_role(source) || profile_get(source, "aws_access_key_id"))
            return from_profile(query, source, false, found, error);
        g_ptr_array_add(roles, g_steal_pointer(&source));
    }
    return error_set(error, ELOOP,
                     "source_profile leads in a circle, or through more than %d roles", MOST_ROLES);
}

static bool from_roles(const KeyQuery *query, Profile *profile, Credentials **found,
                       GError **error) {
    g_autoptr(GPtrArray) roles = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    g_ptr_array_add(roles, g_hash_table_ref(profile));
    if (!find_first_keys(query, roles, found, error))
        return false;
    if (!*found)
        return error_set(error, EACCES, "the source of the role '%s' has no keys",
                         profile_get(profile, "role_arn"));
    for (unsigned i = roles->len; i-- > 0;) {
        g_autoptr(Credentials) keys = g_steal_pointer(found);
        Profile *next = roles->pdata[i];
        Role role = {profile_get(next, "role_arn"), profile_get(next, "role_session_name"), keys};
        if (!sts_assume(query, next, &role, found, error))
            return false;
    }
    return true;
}

bool key_chain_find(const KeyQuery *query, Credentials **found, GError **error) {
    *found = NULL;
    if (!query->profile && !from_environment(found, error))
        return false;
    if (*found)
        return true;
    g_autoptr(GHashTable) profile = profile_load(query->profile, error);
    if (!profile)
        return false;
    if (assumes_role(profile))
        return from_roles(query, profile, found, error);
    return from_profile(query, profile, !query->profile, found, error) &&
           (*found || container_keys(query, found, error)) &&
           (*found || instance_keys(profile, found, error));
}
