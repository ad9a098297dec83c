/* Finds what a mistyped word was meant to be. */
#pragma once

/* Gives "; did you mean 'LEAD + NAME'?" for the nearest of `names`, which end with NULL, or "" if
 * none is near. The caller frees it. */
char *suggestion_for(const char *typed, const char *const *names, const char *lead);
