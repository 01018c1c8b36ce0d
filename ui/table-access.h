/* Works around a crash: GTK 3 aborts when a screen reader queries the selection of a row in an empty tree
 * view, and a view can become empty between two queries. Main thread only. */
#pragma once

/* Call after GTK is initialized and before the first tree view is created. Covers GTK's own dialogs too. */
void table_access_install (void);
