/* Passwords and passphrases: from a file, the environment or, at the first login, the terminal. */
#pragma once

#include <stdint.h>

#include "core/error.h"

/* What the names of our variables start with. */
#define SECRET_VARIABLES "HOURFS_SFTP_"

/* The first line of `file` if that is given, else the value of `variable`. Either may be NULL. */
typedef struct {
    const char *file, *variable;
} SecretSource;

/* Safe from any thread. */
typedef struct Secrets Secrets;

Secrets *secrets_new(SecretSource password, SecretSource passphrase);
void secrets_free(Secrets *secrets);
/* From now on, only what was typed before is known. */
void secrets_leave_terminal(Secrets *secrets);
/* Changes when one of the files does. */
uint64_t secrets_stamp(const Secrets *secrets);

/* What one connection has been asked. It gives the password once. */
typedef struct {
    Secrets *secrets;
    bool has_worked; /* these very credentials have got in before */
    bool was_asked, gave_password;
    GError *lack; /* why the first question that got no answer did not */
} Login;

/* These give NULL if there is no answer. The caller frees one with secret_free. */
char *login_answer_server(Login *login, const char *prompt);
char *login_answer_passphrase(Login *login, const char *prompt);
/* For a host on the way, which must not learn the server's password. */
char *login_answer_stranger(Login *login, const char *prompt);

/* The error of a login that the server did not accept. */
bool login_refused(const Login *login, GError **error);

typedef char Secret;
void secret_free(Secret *secret);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Secret, secret_free)
