/* What --help prints. packaging/completion.bash reads it, and relies on its layout. */
#pragma once

#include <stdio.h>

#include "tools/commands.h"

void help_list_commands(FILE *out);
void help_explain(const Command *command);
