/* Small things that the parts of the window share. Main thread only. */
#pragma once

#include <gtk/gtk.h>
#include <stdbool.h>

/* Makes the window's layouts, icon and style sheet known to GTK. Call it once, with a display open. */
void widgets_load_resources (void);

/* Setting a label lays the whole window out again, so this does it only for other text. */
void label_update (GtkLabel *label, const char *text);

void widget_set_class (gpointer widget, const char *name, bool is_set);
void container_clear (gpointer container);

/* One of the core's messages, which start in lower case, as a sentence. The caller frees it. */
char *message_to_sentence (const char *message);

/* The last part of a path, and the part before it, fit to show. The caller frees them. */
char *path_describe (const char *path);
char *path_describe_folder (const char *path);
