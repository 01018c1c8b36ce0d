/* Builds and writes Sysprof's call tree, with its nodes for processes and kernel entries. Sysprof 1.0
 * recomputes nothing, so every total must be right. */

#include <inttypes.h>

#include "lib/formats/common/function-stacks.h"
#include "lib/formats/common/sample-tally.h"
#include "lib/formats/sysprof-xml/sysprof-xml.h"

typedef struct
{
  char *name;
  uint64_t total;
  uint64_t self;
  uint32_t n_open; /* its nodes on the path of the walk */
} Object;

/* Pointers are ids in the stash of nodes, where 0 is none, as in the file. */
typedef struct
{
  StackId next_sibling;
  StackId first_child;
  uint64_t total;
  uint64_t self;
  bool is_outermost;
} Node;

/* An object's key is its type and the number described here. */
typedef enum
{
  OBJECT_FUNCTION, /* a FunctionId */
  OBJECT_PROCESS,  /* a ProcessId */
  OBJECT_CONTEXT,  /* whether it leads into the kernel */
} ObjectType;

typedef struct
{
  const Recording *recording;
  StackStash *tree; /* its frames are indexes in `objects` */
  GArray *nodes;
  GArray *objects;
  IdMap object_indexes;
  char *worth; /* or NULL */
} Writer;

static void
writer_clear (Writer *self)
{
  for (guint i = 0; i < self->objects->len; i++)
    g_free (g_array_index (self->objects, Object, i).name);
  stack_stash_free (self->tree);
  g_array_unref (self->nodes);
  g_array_unref (self->objects);
  id_map_clear (&self->object_indexes);
  g_free (self->worth);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Writer, writer_clear)

static char *
name_object (const Writer *self, ObjectType type, uint32_t number)
{
  if (type == OBJECT_CONTEXT)
    return g_strdup (number ? SYSPROF_XML_KERNEL : SYSPROF_XML_USER);
  if (type == OBJECT_PROCESS)
    {
      const char *name = recording_get_process (self->recording, number).name;

      return g_strconcat ("[", name != NULL ? name : "", "]", NULL);
    }

  const Function *function = catalog_get_function (recording_get_catalog (self->recording), number);

  return g_strconcat (function->name, function->flags & FUNCTION_INLINED ? SYSPROF_XML_INLINED : "", NULL);
}

static Node *
node_at (const Writer *self, StackId id)
{
  return &g_array_index (self->nodes, Node, id);
}

static StackId
add_node (Writer *self, StackId parent, ObjectType type, uint32_t number)
{
  uint32_t index = id_map_lookup (&self->object_indexes, id_pair (type, number));

  if (index == ID_NONE)
    {
      const Object object = { .name = name_object (self, type, number) };

      index = self->objects->len;
      id_map_insert (&self->object_indexes, id_pair (type, number), index);
      g_array_append_val (self->objects, object);
    }

  const StackId id = stack_stash_intern (self->tree, parent, index);

  if (id == self->nodes->len)
    {
      const Node node = { .next_sibling = node_at (self, parent)->first_child };

      g_array_append_val (self->nodes, node);
      node_at (self, parent)->first_child = id;
    }
  return id;
}

static StackId
add_stack (Writer *self, StackId root, const Sample *sample, GArray *functions)
{
  const Catalog *catalog = recording_get_catalog (self->recording);
  StackId id =
      add_node (self, root, OBJECT_PROCESS, recording_get_thread (self->recording, sample->thread).process);
  bool was_kernel = false;

  list_stack_functions (self->recording, sample->stack, functions);
  for (guint i = functions->len; i-- > 0;)
    {
      const FunctionId function = g_array_index (functions, FunctionId, i);
      const bool is_kernel = catalog_get_function (catalog, function)->flags & FUNCTION_KERNEL;

      if (is_kernel != was_kernel)
        id = add_node (self, id, OBJECT_CONTEXT, is_kernel);
      id = add_node (self, id, OBJECT_FUNCTION, function);
      was_kernel = is_kernel;
    }
  return id;
}

static bool
add_samples (Writer *self, StackId root, const Samples *samples, GError **error)
{
  g_autofree StackId *leaves =
      g_new0 (StackId, stack_stash_get_n_nodes (recording_get_stash (self->recording)));
  g_autoptr (GArray) functions = g_array_new (FALSE, FALSE, sizeof (FunctionId));
  SampleTally tally;

  if (!sample_tally_init_for_counts (&tally, samples, INT32_MAX, error))
    return false;
  self->worth = sample_tally_print_worth (&tally);
  for (size_t i = 0; i < samples_get_length (samples); i++)
    {
      const Sample sample = samples_get (samples, i);

      if (leaves[sample.stack] == STACK_ROOT)
        leaves[sample.stack] = add_stack (self, root, &sample, functions);
      node_at (self, leaves[sample.stack])->self += sample.weight;
    }
  for (StackId id = root; id < self->nodes->len; id++)
    node_at (self, id)->self = sample_tally_take (&tally, node_at (self, id)->self);
  return true;
}

static Object *
object_of (const Writer *self, StackId id)
{
  return &g_array_index (self->objects, Object, stack_stash_get_node (self->tree, id).frame);
}

/* Walks the tree depth first. A recursive call adds nothing to its object's total. */
static void
add_up (Writer *self, StackId root)
{
  for (StackId id = root; id != STACK_ROOT;)
    {
      node_at (self, id)->is_outermost = object_of (self, id)->n_open++ == 0;

      StackId next = node_at (self, id)->first_child;

      while (next == STACK_ROOT && id != STACK_ROOT)
        {
          Node *node = node_at (self, id);
          Object *object = object_of (self, id);

          node->total += node->self;
          object->n_open--;
          object->self += node->self;
          object->total += node->is_outermost ? node->total : 0;
          next = node->next_sibling;
          id = stack_stash_get_node (self->tree, id).parent;
          node_at (self, id)->total += node->total;
        }
      id = next;
    }
}

/* Objects are numbered after the nodes. */
static void
write_tree (const Writer *self, StackId root, Output *output)
{
  output_printf (output, "<profile>\n    <size>%" PRIu64 "</size>\n", node_at (self, root)->total);
  if (self->worth != NULL)
    output_printf (output, "    " SYSPROF_XML_WORTH_START "%s" SYSPROF_XML_WORTH_END "\n", self->worth);
  output_printf (output, "    <call_tree>%u</call_tree>\n    <objects>\n", root);
  for (guint i = 0; i < self->objects->len; i++)
    {
      const Object *object = &g_array_index (self->objects, Object, i);
      g_autofree char *name = g_markup_escape_text (object->name, -1);

      output_printf (output,
                     "        <object id=\"%u\">\n"
                     "            <name>\"%s\"</name>\n"
                     "            <total>%" PRIu64 "</total>\n"
                     "            <self>%" PRIu64 "</self>\n"
                     "        </object>\n",
                     self->nodes->len + i, name, object->total, object->self);
    }
  output_puts (output, "    </objects>\n    <nodes>\n");
  for (StackId id = root; output_wants_row (output, id, self->nodes->len); id++)
    {
      const StackNode link = stack_stash_get_node (self->tree, id);
      const Node *node = node_at (self, id);

      output_printf (output,
                     "        <node id=\"%u\">\n"
                     "            <object>%u</object>\n"
                     "            <siblings>%u</siblings>\n"
                     "            <children>%u</children>\n"
                     "            <parent>%u</parent>\n"
                     "            <total>%" PRIu64 "</total>\n"
                     "            <self>%" PRIu64 "</self>\n"
                     "            <toplevel>%d</toplevel>\n"
                     "        </node>\n",
                     id, self->nodes->len + link.frame, node->next_sibling, node->first_child, link.parent,
                     node->total, node->self, node->is_outermost);
    }
  output_puts (output, "    </nodes>\n</profile>\n");
}

bool
sysprof_xml_write (const WriteJob *job, GError **error)
{
  g_auto (Writer) self = {
    .recording = job->recording,
    .tree = stack_stash_new (),
    .nodes = g_array_set_size (g_array_new (FALSE, TRUE, sizeof (Node)), 1),
    .objects = g_array_new (FALSE, FALSE, sizeof (Object)),
  };
  const StackId root = add_node (&self, STACK_ROOT, OBJECT_FUNCTION, FUNCTION_ID_EVERYTHING);

  if (job->kind != ID_NONE &&
      !add_samples (&self, root, recording_get_samples (job->recording, job->kind), error))
    return false;
  add_up (&self, root);
  write_tree (&self, root, job->output);
  return true;
}
