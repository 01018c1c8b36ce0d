/* The dialogs for Open, Save As and Export, which offer every format of this build. They are returned
 * modal and not yet shown; the caller shows them, waits for "response" and destroys them.
 * Main thread only. */
#pragma once

#include <gtk/gtk.h>

#include "ui/session/document.h"

/* GTK's own. */
#define FILE_CHOOSER_SCHEMA "org.gtk.Settings.FileChooser"

/* A plain one. It starts in the folder of the file `beside`, or in the working directory if that is NULL. */
GtkFileChooser *file_dialog_new (
    GtkWindow *parent, const char *beside, const char *title, GtkFileChooserAction action, const char *verb);

GtkWidget *open_dialog_new (GtkWindow *parent, Document *document);

/* The chosen files, which the caller frees; NULL if there is none. */
GStrv open_dialog_get_paths (GtkWidget *dialog);

/* It says what the chosen format would drop of the document's recording. `selection` may be NULL. */
GtkWidget *save_dialog_new (GtkWindow *parent,
                            Document *document,
                            const Selection *selection,
                            const char *title,
                            const Format *format);

/* The chosen format, unless the name that was typed ends as another's do. */
const Format *save_dialog_get_format (GtkWidget *dialog);
