/* Writes plain text as the macros of man(7). */
#pragma once

#include <glib.h>

GString *roff_begin(const char *name, int section, const char *summary);
/* Each line is a paragraph, but one that starts with a space is shown as it is. Takes NULL. */
void roff_text(GString *page, const char *text);
void roff_section(GString *page, const char *title, const char *text);
/* The term is in bold, and its argument, which may be NULL, in italics right after it. */
void roff_item(GString *page, const char *term, const char *argument, const char *text);
