#include "lib/runtimes/v8/plumbing.h"

#include "lib/runtimes/v8/builtins.h"

/* clang-format off */
static const char *const builtins[] = {
  /* The interpreter, and what compiled code calls in place of a bytecode's handler. */
  "*Handler", "Interpreter*", "*Baseline*", "Maglev*", "*WithFeedback", "*Trampoline*",
  "Add", "Subtract", "Multiply", "Divide", "Modulus", "Negate", "Increment", "Decrement", "Bitwise*", "Shift*",
  "Equal", "StrictEqual", "LessThan*", "GreaterThan*", "Typeof", "InstanceOf", "OrdinaryHasInstance",
  "ToBoolean", "ToNumber", "ToNumeric", "ToObject", "ToName", "DoubleToI", "ForIn*",
  "FastNew*", "CreateShallow*", "CreateEmpty*", "AllocateIn*", "AllocateRegularIn*", "RecordWrite*",
  /* Inline caches. */
  "*IC", "*IC_*", "*ICInsideTypeof", "*ICGeneric*",
  /* Calls. */
  "Call*", "Construct*", "JS*Entry", "JS*ConstructStub*", "CEntry*", "AdaptorWith*", "HandleApi*",
  "CompileLazy*", "*DeoptContinuation", "RunMicrotasks", "Promise*ReactionJob", "Async*Await*Closure",
  NULL,
};

/* The way from C++ to JavaScript, and from there to Node's own functions. */
static const char *const functions[] = {
  "v8::internal::Execution::*", "v8::internal::(anonymous namespace)::Invoke*", "v8::Function::Call*",
  "v8::internal::Builtin_HandleApi*", "*v8::internal::(anonymous namespace)::HandleApiCallHelper*",
  "v8::internal::FunctionCallbackArguments::Call*",
  NULL,
};
/* clang-format on */

bool
v8_is_plumbing (const char *name)
{
  if (name == NULL)
    return false;
  if (g_str_has_prefix (name, V8_BUILTIN_PREFIX))
    return runtime_name_matches (name + strlen (V8_BUILTIN_PREFIX), builtins);
  return runtime_name_matches (name, functions);
}
