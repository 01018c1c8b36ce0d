#include "ui/views/view.h"

#include "ui/common/file-dialogs.h"

void
view_follow (gpointer view, Session *session, const char *signal, GCallback callback)
{
  /* The handler is disconnected when the view is disposed. */
  g_signal_connect_object (session, signal, callback, view, G_CONNECT_SWAPPED);
}

typedef struct
{
  GtkWidget *view;
  ChosenFunc chosen;
} Choice;

static void
on_response (GtkWidget *dialog, int response, const Choice *choice)
{
  g_autofree char *path = gtk_file_chooser_get_filename (GTK_FILE_CHOOSER (dialog));

  if (response == GTK_RESPONSE_ACCEPT && path != NULL)
    choice->chosen (choice->view, path);
  gtk_widget_destroy (dialog);
}

void
view_choose_file (GtkWidget *view, const char *title, GtkFileChooserAction action, ChosenFunc chosen)
{
  GtkWidget *dialog = GTK_WIDGET (
      file_dialog_new (GTK_WINDOW (gtk_widget_get_toplevel (view)), NULL, title, action, "_Choose"));
  Choice *choice = g_new (Choice, 1);

  *choice = (Choice){ view, chosen };
  g_object_set_data_full (G_OBJECT (dialog), "choice", choice, g_free);
  gtk_window_set_destroy_with_parent (GTK_WINDOW (dialog), true);
  g_signal_connect (dialog, "response", G_CALLBACK (on_response), choice);
  gtk_widget_show (dialog);
}
