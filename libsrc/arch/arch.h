/*
 * All that depends on the CPU. Each CPU has a folder here, and no code outside this folder names
 * one. This header and those that it brings need neither libc nor libelf, since they are also
 * compiled as BPF and into the preloaded library.
 *
 * abi.h    The ARCH_ constants.
 * rule.h   A rule: one 64-bit word that says how to get from a frame to its caller's.
 *          `struct walk`: the registers that a walk carries from frame to frame.
 * step.h   walk_step(), which applies a rule. It calls its includer's functions to read the stack,
 *          so it is included apart, after those: #include ARCH_STEP_HEADER.
 * in_process.h  Raw system calls, the cycle counter and a caller's registers, for the preloaded
 *          library. BPF cannot compile it, so it too is apart: #include ARCH_IN_PROCESS_HEADER.
 *
 * The other headers beside this one are the same for every CPU, and declare functions that its
 * folder defines. They may use libc and base/. The build compiles only the folder of its own CPU.
 */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/abi.h"
#include "arch/x86_64/rule.h"
#elif defined(__aarch64__)
#include "arch/aarch64/abi.h"
#include "arch/aarch64/rule.h"
#else
#error "memscope does not support this CPU"
#endif
