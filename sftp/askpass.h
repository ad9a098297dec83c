/* Carries ssh's questions to this process, so that no secret passes through its arguments or
 * environment. ssh runs this program as its SSH_ASKPASS, and that asks over a socket. */
#pragma once

#include "sftp/secrets.h"

/* Gives a socket that is readable when there is a question, and points `environment` to it. */
int askpass_listen(char ***environment, GError **error);
/* Gives the question and, in `asker`, a socket to close after answering or instead of it. */
char *askpass_take(int listener, int *asker);
void askpass_answer(int asker, const Secret *answer);
