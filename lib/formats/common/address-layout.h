/* Assigns addresses to the frames of a recording, for formats that store addresses and no names. Use a layout
 * from one thread. The recording must be finished and must outlive the layout.
 *
 * A file has the same addresses in every process, from 256 MiB upwards. Kernel and anonymous code keep their
 * addresses. A named frame gets an address outside every file, in the upper half for kernel or JIT code. The
 * marker of a truncated stack gets none. */
#pragma once

#include "lib/model/recording.h"
#include "lib/util/error.h"

typedef struct Layout Layout;

/* Refuses a recording whose frames are only names, unless all are kernel or JIT functions with a module, as
 * in trace text and Sysprof captures. `format_title` is for the message. */
Layout *layout_new (const Recording *recording, const char *format_title, GError **error);
void layout_free (Layout *self);

/* The files that a process's stacks lie in, by rising address. Anonymous code has no mapping.
 * `offset` is 0 unless the offsets in that file go beyond 4 GiB. */
const EventMap *layout_get_maps (const Layout *self, ProcessId process, size_t *n_maps);

/* Every file once, by rising address. */
const EventMap *layout_get_files (const Layout *self, size_t *n_files);

/* Whether a frame, named or not, is kernel code or anonymous (JIT) code. BINARY_FILE for all others. */
BinaryType layout_classify_frame (const Catalog *catalog, FrameId id);

/* 0 for a frame that is not code, or is in no stack. */
uint64_t layout_get_address (const Layout *self, FrameId frame);

/* A stack as `addresses`, `n_kernel` and `end`; valid until the next call. */
EventStack layout_get_stack (Layout *self, StackId stack);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Layout, layout_free)
