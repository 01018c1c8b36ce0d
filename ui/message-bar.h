/* The bar under the title that shows why an operation on the document failed and what to do about it, or what
 * an export left out. Main thread only. */
#pragma once

#include <gtk/gtk.h>

#include "ui/session/document.h"

#define MESSAGE_BAR_TYPE (message_bar_get_type ())
G_DECLARE_FINAL_TYPE (MessageBar, message_bar, STASHPROF, MESSAGE_BAR, GtkInfoBar)

MessageBar *message_bar_new (Document *document);
void message_bar_show_error (MessageBar *self, const GError *error);
