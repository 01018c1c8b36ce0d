/* A label for the status bar: how much of the shown profile has no stack, a broken one or no name. It is
 * empty while all of these are small. Main thread only. */
#pragma once

#include "ui/session/session.h"

GtkWidget *trust_label_new (Session *session);
