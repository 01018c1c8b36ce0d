/* Keeps a screen reader from ending the program. GTK 3 aborts when it is asked about the selection of a row
 * in a tree view that has no rows, and a view can lose them between two questions. Main thread only. */
#pragma once

/* Call it once GTK is initialized, before the first tree view is made. It holds for GTK's own dialogs too. */
void table_access_install (void);
