/* The variables and files that the man pages list. */
#pragma once

typedef struct {
    const char *option; /* it concerns the commands that have this option; NULL for all */
    const char *name, *text;
} Surrounding;

/* Each ends with a row that has no name. */
extern const Surrounding manual_variables[], manual_files[];
