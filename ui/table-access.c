#include "ui/table-access.h"

#include <gtk/gtk-a11y.h>
#include <stdbool.h>

typedef GtkTreeViewAccessible TableAccess;
typedef GtkTreeViewAccessibleClass TableAccessClass;

static GType table_access_get_type (void);
static void table_access_table_init (AtkTableIface *iface);

G_DEFINE_TYPE_WITH_CODE (TableAccess,
                         table_access,
                         GTK_TYPE_TREE_VIEW_ACCESSIBLE,
                         G_IMPLEMENT_INTERFACE (ATK_TYPE_TABLE, table_access_table_init))

static const AtkTableIface *
get_gtk_table (void)
{
  return g_type_interface_peek (table_access_parent_class, ATK_TYPE_TABLE);
}

static bool
has_row (AtkTable *table, int row)
{
  return row < atk_table_get_n_rows (table);
}

static gboolean
is_row_selected (AtkTable *table, int row)
{
  return has_row (table, row) && get_gtk_table ()->is_row_selected (table, row);
}

static gboolean
is_selected (AtkTable *table, int row, G_GNUC_UNUSED int column)
{
  return is_row_selected (table, row);
}

static gboolean
add_row_selection (AtkTable *table, int row)
{
  return has_row (table, row) && get_gtk_table ()->add_row_selection (table, row);
}

static gboolean
remove_row_selection (AtkTable *table, int row)
{
  return has_row (table, row) && get_gtk_table ()->remove_row_selection (table, row);
}

static void
table_access_table_init (AtkTableIface *iface)
{
  iface->is_row_selected = is_row_selected;
  iface->is_selected = is_selected;
  iface->add_row_selection = add_row_selection;
  iface->remove_row_selection = remove_row_selection;
}

static void
table_access_class_init (G_GNUC_UNUSED TableAccessClass *class)
{
}

static void
table_access_init (G_GNUC_UNUSED TableAccess *self)
{
}

void
table_access_install (void)
{
  gtk_widget_class_set_accessible_type (g_type_class_ref (GTK_TYPE_TREE_VIEW), table_access_get_type ());
}
