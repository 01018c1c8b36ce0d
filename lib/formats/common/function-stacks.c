#include "lib/formats/common/function-stacks.h"

void
list_stack_functions (const Recording *recording, StackId stack, GArray *functions)
{
  const Catalog *catalog = recording_get_catalog (recording);
  const StackStash *stash = recording_get_stash (recording);

  g_array_set_size (functions, 0);
  while (stack != STACK_ROOT)
    {
      const StackNode node = stack_stash_get_node (stash, stack);
      const Naming *naming = catalog_get_naming (catalog, node.frame);

      if (catalog_get_frame (catalog, node.frame)->type != FRAME_PROCESS)
        for (uint32_t i = naming->n_locations; i-- > 0;)
          g_array_append_val (functions, naming->locations[i].function);
      stack = node.parent;
    }
}
