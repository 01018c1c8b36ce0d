/* Calls an optional method of every feed or tracer in an array, on the caller's thread. */
#pragma once

#include <glib.h>

/* `objects` is a GPtrArray of `Type`, which has a member `class`. Those whose method is NULL are skipped. */
#define CALL_EACH(objects, Type, method, ...)                                                                \
  do                                                                                                         \
    for (guint index_ = 0; index_ < (objects)->len; index_++)                                                \
      {                                                                                                      \
        __auto_type object_ = (Type *) g_ptr_array_index (objects, index_);                                  \
                                                                                                             \
        if (object_->class->method != NULL)                                                                  \
          object_->class->method (object_, __VA_ARGS__);                                                     \
      }                                                                                                      \
  while (0)
