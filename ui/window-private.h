/* What the window's two files share. Main thread only. */
#pragma once

#include "ui/browser.h"
#include "ui/commands.h"
#include "ui/message-bar.h"
#include "ui/record-button.h"
#include "ui/window.h"

#define DARK_SETTING "gtk-application-prefer-dark-theme"

struct _ProfileWindow
{
  GtkApplicationWindow parent_instance;
  GtkHeaderBar *header;
  RecordButton *record_button;
  GtkWidget *recent_button;
  GtkMenuButton *menu_button;
  GtkBox *content;
  GtkStack *body;
  GMenu *recent_menu;

  Document *document;
  Session *session;
  Commands *commands;
  MessageBar *message_bar;
  GtkWidget *start_page;
  Browser *browser;
  char *remembered_path;
};

/* Adds the `win.` actions, which then follow the document and the session, and their keys. */
void window_add_actions (ProfileWindow *self);
