/* Weighs what the selected stacks lack: all their frames, their outer frames, or names. Any thread may make
 * one. */
#pragma once

#include "lib/analysis/profile.h"
#include "lib/analysis/quality/toolchains.h"

/* Why a sample has no stack. */
typedef enum
{
  LACK_FRAMES,     /* it came with none */
  LACK_CALLERS,    /* it came with just the place where it was taken */
  LACK_BEHIND,     /* the recorder dropped it to keep up */
  LACK_REFUSED,    /* a wait, whose stack the kernel gives only to the privileged */
  LACK_UNSEEN,     /* a wait that began before the recording, or in a pause or a loss */
  LACK_TOO_SHORT,  /* waits and calls that were only summed */
  LACK_GUEST,      /* the CPU ran a virtual machine */
  LACK_BRIEF,      /* CPU time of tasks that ended before their timer fired */
  LACK_KERNEL,     /* CPU time in a kernel that is hidden from the recorder */
  LACK_PRIVILEGED, /* CPU time of a program that the kernel refused to sample */
  LACK_OVERFLOW,   /* events that were counted, but whose records did not fit */
  N_LACKS,
} Lack;

/* A module in which stacks end, or in which unnamed frames lie. */
typedef struct
{
  const Module *module; /* or NULL */
  Generator generator;  /* the generated code of all processes of one runtime is blamed together */
  NameQuality quality;
  bool has_offsets; /* without them, no binary can name the frames */
  double weight;
  double callee_weight; /* of named code, whose nearest unnamed caller is here */
} Blame;

typedef struct
{
  double stackless[N_LACKS];
  double cut[N_STACK_ENDS]; /* of the stacks that have some frames */
  double unnamed;           /* of the stacks whose innermost frame has no name */
  GArray *dead_ends;        /* of Blame, greatest first: those that reach the least weight */
  GArray *unnamed_modules;  /* the same */
} StackFaults;

StackFaults *stack_faults_new (const Profile *profile, double least_weight);
void stack_faults_free (StackFaults *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StackFaults, stack_faults_free)
