/* Turns the return addresses of profiled programs into places in files, as soon as they arrive, so that an
 * unload or an exec cannot change their meaning. Use it from one thread. */
#pragma once

#include "lib/capture/heap-batch.h"
#include "preload/records.h"

/* What all writers share. */
typedef struct CallFrames CallFrames;

/* The stacks of one writer. */
typedef struct CallNodes CallNodes;

CallFrames *call_frames_new (void);
void call_frames_free (CallFrames *self);

/* `frames` outlives it. */
CallNodes *call_nodes_new (CallFrames *frames);
void call_nodes_free (CallNodes *self);

/* Both are false for a record that no writer would send. */
bool call_nodes_add_code (CallNodes *self, const CodeRecord *record, const char *path);
bool call_nodes_add (CallNodes *self, const NodesRecord *record);

uint32_t call_nodes_get_length (const CallNodes *self);

/* Sets the nodes and frames of `batch`, which hold until something is added. */
void call_nodes_describe (const CallNodes *self, HeapBatch *batch);
