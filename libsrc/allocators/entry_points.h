/*
 * The functions of the allocators that memscope knows. The probes and the library's hooks both
 * come from this table. A function that always ends in another, as glibc's strdup, needs no row.
 */
#pragma once

#include "allocators/roles.h"

enum family {
    FAMILY_C,   /* may have a prefix; so may jemalloc's */
    FAMILY_CXX, /* operator new and delete */
    FAMILY_JEMALLOC,
    FAMILY_TCMALLOC,
    FAMILY_MIMALLOC,
    FAMILY_OVERRIDE, /* further names of libc's that mimalloc defines with code of its own */
    FAMILY_TBB,
    FAMILY_RUST, /* see rust.c */
    FAMILY_MAPPING,
    FAMILY_COUNT,
};

/*
 * ROW(symbol, family, role, size, count, pointer, throws): the role is an enum site_role, and the
 * three numbers are positions of arguments, as in struct site.
 */
/* clang-format off */
#define HEAP_ENTRY_POINTS(ROW) \
    ROW(malloc,                              C,        ALLOC,           1, 0, 0, false) \
    ROW(calloc,                              C,        ALLOC,           2, 1, 0, false) \
    ROW(realloc,                             C,        RESIZE,          2, 0, 1, false) \
    ROW(free,                                C,        FREE,            0, 0, 1, false) \
    ROW(posix_memalign,                      C,        ALLOC_INDIRECT,  3, 0, 1, false) \
    ROW(aligned_alloc,                       C,        ALLOC,           2, 0, 0, false) \
    ROW(memalign,                            C,        ALLOC,           2, 0, 0, false) \
    ROW(valloc,                              C,        ALLOC,           1, 0, 0, false) \
    ROW(pvalloc,                             C,        ALLOC,           1, 0, 0, false) \
    ROW(reallocarray,                        C,        RESIZE,          3, 2, 1, false) \
    ROW(free_sized,                          C,        FREE,            0, 0, 1, false) \
    ROW(free_aligned_sized,                  C,        FREE,            0, 0, 1, false) \
    \
    ROW(_Znwm,                               CXX,      ALLOC,           1, 0, 0, true)  \
    ROW(_Znam,                               CXX,      ALLOC,           1, 0, 0, true)  \
    ROW(_ZnwmSt11align_val_t,                CXX,      ALLOC,           1, 0, 0, true)  \
    ROW(_ZnamSt11align_val_t,                CXX,      ALLOC,           1, 0, 0, true)  \
    ROW(_ZnwmRKSt9nothrow_t,                 CXX,      ALLOC,           1, 0, 0, false) \
    ROW(_ZnamRKSt9nothrow_t,                 CXX,      ALLOC,           1, 0, 0, false) \
    ROW(_ZnwmSt11align_val_tRKSt9nothrow_t,  CXX,      ALLOC,           1, 0, 0, false) \
    ROW(_ZnamSt11align_val_tRKSt9nothrow_t,  CXX,      ALLOC,           1, 0, 0, false) \
    ROW(_ZdlPv,                              CXX,      FREE,            0, 0, 1, false) \
    ROW(_ZdaPv,                              CXX,      FREE,            0, 0, 1, false) \
    ROW(_ZdlPvm,                             CXX,      FREE,            0, 0, 1, false) \
    ROW(_ZdaPvm,                             CXX,      FREE,            0, 0, 1, false) \
    ROW(_ZdlPvSt11align_val_t,               CXX,      FREE,            0, 0, 1, false) \
    ROW(_ZdaPvSt11align_val_t,               CXX,      FREE,            0, 0, 1, false) \
    ROW(_ZdlPvmSt11align_val_t,              CXX,      FREE,            0, 0, 1, false) \
    ROW(_ZdaPvmSt11align_val_t,              CXX,      FREE,            0, 0, 1, false) \
    ROW(_ZdlPvRKSt9nothrow_t,                CXX,      FREE,            0, 0, 1, false) \
    ROW(_ZdaPvRKSt9nothrow_t,                CXX,      FREE,            0, 0, 1, false) \
    ROW(_ZdlPvSt11align_val_tRKSt9nothrow_t, CXX,      FREE,            0, 0, 1, false) \
    ROW(_ZdaPvSt11align_val_tRKSt9nothrow_t, CXX,      FREE,            0, 0, 1, false) \
    \
    ROW(mallocx,                             JEMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(rallocx,                             JEMALLOC, RESIZE,          2, 0, 1, false) \
    ROW(xallocx,                             JEMALLOC, RESIZE_IN_PLACE, 2, 0, 1, false) \
    ROW(dallocx,                             JEMALLOC, FREE,            0, 0, 1, false) \
    ROW(sdallocx,                            JEMALLOC, FREE,            0, 0, 1, false) \
    \
    ROW(tc_malloc,                           TCMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(tc_malloc_skip_new_handler,          TCMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(tc_valloc,                           TCMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(tc_pvalloc,                          TCMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(tc_calloc,                           TCMALLOC, ALLOC,           2, 1, 0, false) \
    ROW(tc_realloc,                          TCMALLOC, RESIZE,          2, 0, 1, false) \
    ROW(tc_memalign,                         TCMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(tc_posix_memalign,                   TCMALLOC, ALLOC_INDIRECT,  3, 0, 1, false) \
    ROW(tc_new,                              TCMALLOC, ALLOC,           1, 0, 0, true)  \
    ROW(tc_newarray,                         TCMALLOC, ALLOC,           1, 0, 0, true)  \
    ROW(tc_new_aligned,                      TCMALLOC, ALLOC,           1, 0, 0, true)  \
    ROW(tc_newarray_aligned,                 TCMALLOC, ALLOC,           1, 0, 0, true)  \
    ROW(tc_new_nothrow,                      TCMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(tc_newarray_nothrow,                 TCMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(tc_new_aligned_nothrow,              TCMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(tc_newarray_aligned_nothrow,         TCMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(tc_free,                             TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_cfree,                            TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_free_sized,                       TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_free_aligned_sized,               TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_delete,                           TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_deletearray,                      TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_delete_sized,                     TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_deletearray_sized,                TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_delete_nothrow,                   TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_deletearray_nothrow,              TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_delete_aligned,                   TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_deletearray_aligned,              TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_delete_sized_aligned,             TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_deletearray_sized_aligned,        TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_delete_aligned_nothrow,           TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(tc_deletearray_aligned_nothrow,      TCMALLOC, FREE,            0, 0, 1, false) \
    \
    ROW(mi_malloc,                           MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_malloc_small,                     MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_malloc_aligned,                   MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_malloc_aligned_at,                MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_zalloc,                           MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_zalloc_aligned,                   MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_zalloc_aligned_at,                MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_calloc,                           MIMALLOC, ALLOC,           2, 1, 0, false) \
    ROW(mi_calloc_aligned,                   MIMALLOC, ALLOC,           2, 1, 0, false) \
    ROW(mi_calloc_aligned_at,                MIMALLOC, ALLOC,           2, 1, 0, false) \
    ROW(mi_mallocn,                          MIMALLOC, ALLOC,           2, 1, 0, false) \
    ROW(mi_realloc,                          MIMALLOC, RESIZE,          2, 0, 1, false) \
    ROW(mi_realloc_aligned,                  MIMALLOC, RESIZE,          2, 0, 1, false) \
    ROW(mi_realloc_aligned_at,               MIMALLOC, RESIZE,          2, 0, 1, false) \
    ROW(mi_rezalloc,                         MIMALLOC, RESIZE,          2, 0, 1, false) \
    ROW(mi_rezalloc_aligned,                 MIMALLOC, RESIZE,          2, 0, 1, false) \
    ROW(mi_rezalloc_aligned_at,              MIMALLOC, RESIZE,          2, 0, 1, false) \
    ROW(mi_reallocn,                         MIMALLOC, RESIZE,          3, 2, 1, false) \
    ROW(mi_recalloc,                         MIMALLOC, RESIZE,          3, 2, 1, false) \
    ROW(mi_recalloc_aligned,                 MIMALLOC, RESIZE,          3, 2, 1, false) \
    ROW(mi_recalloc_aligned_at,              MIMALLOC, RESIZE,          3, 2, 1, false) \
    ROW(mi_reallocf,                         MIMALLOC, RESIZE_OR_FREE,  2, 0, 1, false) \
    ROW(mi_heap_malloc,                      MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_heap_malloc_small,                MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_heap_malloc_aligned,              MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_heap_malloc_aligned_at,           MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_heap_zalloc,                      MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_heap_zalloc_aligned,              MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_heap_zalloc_aligned_at,           MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_heap_calloc,                      MIMALLOC, ALLOC,           3, 2, 0, false) \
    ROW(mi_heap_calloc_aligned,              MIMALLOC, ALLOC,           3, 2, 0, false) \
    ROW(mi_heap_calloc_aligned_at,           MIMALLOC, ALLOC,           3, 2, 0, false) \
    ROW(mi_heap_mallocn,                     MIMALLOC, ALLOC,           3, 2, 0, false) \
    ROW(mi_heap_realloc,                     MIMALLOC, RESIZE,          3, 0, 2, false) \
    ROW(mi_heap_realloc_aligned,             MIMALLOC, RESIZE,          3, 0, 2, false) \
    ROW(mi_heap_realloc_aligned_at,          MIMALLOC, RESIZE,          3, 0, 2, false) \
    ROW(mi_heap_rezalloc,                    MIMALLOC, RESIZE,          3, 0, 2, false) \
    ROW(mi_heap_rezalloc_aligned,            MIMALLOC, RESIZE,          3, 0, 2, false) \
    ROW(mi_heap_rezalloc_aligned_at,         MIMALLOC, RESIZE,          3, 0, 2, false) \
    ROW(mi_heap_reallocn,                    MIMALLOC, RESIZE,          4, 3, 2, false) \
    ROW(mi_heap_recalloc,                    MIMALLOC, RESIZE,          4, 3, 2, false) \
    ROW(mi_heap_recalloc_aligned,            MIMALLOC, RESIZE,          4, 3, 2, false) \
    ROW(mi_heap_recalloc_aligned_at,         MIMALLOC, RESIZE,          4, 3, 2, false) \
    ROW(mi_heap_reallocf,                    MIMALLOC, RESIZE_OR_FREE,  3, 0, 2, false) \
    ROW(mi_zalloc_small,                     MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_valloc,                           MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_pvalloc,                          MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_new_nothrow,                      MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_new_aligned_nothrow,              MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_memalign,                         MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_aligned_alloc,                    MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_posix_memalign,                   MIMALLOC, ALLOC_INDIRECT,  3, 0, 1, false) \
    ROW(mi_reallocarray,                     MIMALLOC, RESIZE,          3, 2, 1, false) \
    ROW(mi_new,                              MIMALLOC, ALLOC,           1, 0, 0, true)  \
    ROW(mi_new_aligned,                      MIMALLOC, ALLOC,           1, 0, 0, true)  \
    ROW(mi_new_n,                            MIMALLOC, ALLOC,           2, 1, 0, true)  \
    ROW(mi_heap_alloc_new,                   MIMALLOC, ALLOC,           2, 0, 0, true)  \
    ROW(mi_heap_alloc_new_n,                 MIMALLOC, ALLOC,           3, 2, 0, true)  \
    ROW(mi_new_realloc,                      MIMALLOC, RESIZE,          2, 0, 1, true)  \
    ROW(mi_new_reallocn,                     MIMALLOC, RESIZE,          3, 2, 1, true)  \
    ROW(mi_expand,                           MIMALLOC, RESIZE,          2, 0, 1, false) \
    ROW(mi_heap_zalloc_small,                MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_theap_malloc,                     MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_theap_malloc_small,               MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_theap_malloc_aligned,             MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_theap_zalloc,                     MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_theap_zalloc_small,               MIMALLOC, ALLOC,           2, 0, 0, false) \
    ROW(mi_theap_calloc,                     MIMALLOC, ALLOC,           3, 2, 0, false) \
    ROW(mi_theap_realloc,                    MIMALLOC, RESIZE,          3, 0, 2, false) \
    ROW(mi_umalloc,                          MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_umalloc_small,                    MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_umalloc_aligned,                  MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_uzalloc_small,                    MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_uzalloc_aligned,                  MIMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(mi_ucalloc,                          MIMALLOC, ALLOC,           2, 1, 0, false) \
    ROW(mi_urealloc,                         MIMALLOC, RESIZE,          2, 0, 1, false) \
    ROW(mi_ufree,                            MIMALLOC, FREE,            0, 0, 1, false) \
    ROW(mi_free_small,                       MIMALLOC, FREE,            0, 0, 1, false) \
    ROW(mi_free,                             MIMALLOC, FREE,            0, 0, 1, false) \
    ROW(mi_free_size,                        MIMALLOC, FREE,            0, 0, 1, false) \
    ROW(mi_free_aligned,                     MIMALLOC, FREE,            0, 0, 1, false) \
    ROW(mi_free_size_aligned,                MIMALLOC, FREE,            0, 0, 1, false) \
    ROW(mi_cfree,                            MIMALLOC, FREE,            0, 0, 1, false) \
    \
    ROW(mi_strdup,                           MIMALLOC, ALLOC_STRING,    0, 0, 0, false) \
    ROW(mi_strndup,                          MIMALLOC, ALLOC_STRING,    0, 0, 0, false) \
    ROW(mi_realpath,                         MIMALLOC, ALLOC_STRING,    0, 0, 2, false) \
    ROW(mi_heap_strdup,                      MIMALLOC, ALLOC_STRING,    0, 0, 0, false) \
    ROW(mi_heap_strndup,                     MIMALLOC, ALLOC_STRING,    0, 0, 0, false) \
    ROW(mi_heap_realpath,                    MIMALLOC, ALLOC_STRING,    0, 0, 3, false) \
    \
    ROW(strdup,                              OVERRIDE, ALLOC_STRING,    0, 0, 0, false) \
    ROW(strndup,                             OVERRIDE, ALLOC_STRING,    0, 0, 0, false) \
    ROW(reallocf,                            OVERRIDE, RESIZE_OR_FREE,  2, 0, 1, false) \
    ROW(_aligned_malloc,                     OVERRIDE, ALLOC,           2, 0, 0, false) \
    ROW(cfree,                               OVERRIDE, FREE,            0, 0, 1, false) \
    ROW(vfree,                               OVERRIDE, FREE,            0, 0, 1, false) \
    ROW(__libc_malloc,                       OVERRIDE, ALLOC,           1, 0, 0, false) \
    ROW(__libc_calloc,                       OVERRIDE, ALLOC,           2, 1, 0, false) \
    ROW(__libc_realloc,                      OVERRIDE, RESIZE,          2, 0, 1, false) \
    ROW(__libc_valloc,                       OVERRIDE, ALLOC,           1, 0, 0, false) \
    ROW(__libc_pvalloc,                      OVERRIDE, ALLOC,           1, 0, 0, false) \
    ROW(__libc_memalign,                     OVERRIDE, ALLOC,           2, 0, 0, false) \
    ROW(__posix_memalign,                    OVERRIDE, ALLOC_INDIRECT,  3, 0, 1, false) \
    ROW(__libc_free,                         OVERRIDE, FREE,            0, 0, 1, false) \
    ROW(__libc_cfree,                        OVERRIDE, FREE,            0, 0, 1, false) \
    \
    ROW(scalable_malloc,                     TBB,      ALLOC,           1, 0, 0, false) \
    ROW(scalable_calloc,                     TBB,      ALLOC,           2, 1, 0, false) \
    ROW(scalable_realloc,                    TBB,      RESIZE,          2, 0, 1, false) \
    ROW(scalable_aligned_malloc,             TBB,      ALLOC,           1, 0, 0, false) \
    ROW(scalable_aligned_realloc,            TBB,      RESIZE,          2, 0, 1, false) \
    ROW(scalable_posix_memalign,             TBB,      ALLOC_INDIRECT,  3, 0, 1, false) \
    ROW(scalable_free,                       TBB,      FREE,            0, 0, 1, false) \
    ROW(scalable_aligned_free,               TBB,      FREE,            0, 0, 1, false) \
    ROW(__TBB_malloc_safer_realloc,          TBB,      RESIZE,          2, 0, 1, false) \
    ROW(__TBB_malloc_safer_aligned_realloc,  TBB,      RESIZE,          2, 0, 1, false) \
    ROW(__TBB_malloc_safer_free,             TBB,      FREE,            0, 0, 1, false) \
    \
    ROW(TCMallocInternalMalloc,              TCMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(TCMallocInternalFree,                TCMALLOC, FREE,            0, 0, 1, false) \
    ROW(alloc_at_least,                      TCMALLOC, ALLOC,           1, 0, 0, false) \
    ROW(aligned_alloc_at_least,              TCMALLOC, ALLOC,           2, 0, 0, false) \
    \
    ROW(__size_returning_new, CXX, ALLOC, 1, 0, 0, true) \
    ROW(__size_returning_new_aligned, CXX, ALLOC, 1, 0, 0, true) \
    ROW(__size_returning_new_hot_cold, CXX, ALLOC, 1, 0, 0, true) \
    ROW(__size_returning_new_aligned_hot_cold, CXX, ALLOC, 1, 0, 0, true) \
    ROW(tcmalloc_size_returning_operator_new, CXX, ALLOC, 1, 0, 0, true) \
    ROW(tcmalloc_size_returning_operator_new_nothrow, CXX, ALLOC, 1, 0, 0, false) \
    ROW(tcmalloc_size_returning_operator_new_aligned, CXX, ALLOC, 1, 0, 0, true) \
    ROW(tcmalloc_size_returning_operator_new_aligned_nothrow, CXX, ALLOC, 1, 0, 0, false) \
    ROW(tcmalloc_size_returning_operator_new_hot_cold, CXX, ALLOC, 1, 0, 0, true) \
    ROW(tcmalloc_size_returning_operator_new_hot_cold_nothrow, CXX, ALLOC, 1, 0, 0, false) \
    ROW(tcmalloc_size_returning_operator_new_aligned_hot_cold, CXX, ALLOC, 1, 0, 0, true) \
    ROW(tcmalloc_size_returning_operator_new_aligned_hot_cold_nothrow, CXX, ALLOC, 1, 0, 0, false) \
    ROW(_Znwm12__hot_cold_t, CXX, ALLOC, 1, 0, 0, true) \
    ROW(_ZnwmRKSt9nothrow_t12__hot_cold_t, CXX, ALLOC, 1, 0, 0, false) \
    ROW(_ZnwmSt11align_val_t12__hot_cold_t, CXX, ALLOC, 1, 0, 0, true) \
    ROW(_ZnwmSt11align_val_tRKSt9nothrow_t12__hot_cold_t, CXX, ALLOC, 1, 0, 0, false) \
    ROW(_Znam12__hot_cold_t, CXX, ALLOC, 1, 0, 0, true) \
    ROW(_ZnamRKSt9nothrow_t12__hot_cold_t, CXX, ALLOC, 1, 0, 0, false) \
    ROW(_ZnamSt11align_val_t12__hot_cold_t, CXX, ALLOC, 1, 0, 0, true) \
    ROW(_ZnamSt11align_val_tRKSt9nothrow_t12__hot_cold_t, CXX, ALLOC, 1, 0, 0, false) \
    ROW(_ZnwmN8tcmalloc10hot_cold_tE, CXX, ALLOC, 1, 0, 0, true) \
    ROW(_ZnwmRKSt9nothrow_tN8tcmalloc10hot_cold_tE, CXX, ALLOC, 1, 0, 0, false) \
    ROW(_ZnwmSt11align_val_tN8tcmalloc10hot_cold_tE, CXX, ALLOC, 1, 0, 0, true) \
    ROW(_ZnwmSt11align_val_tRKSt9nothrow_tN8tcmalloc10hot_cold_tE, CXX, ALLOC, 1, 0, 0, false) \
    ROW(_ZnamN8tcmalloc10hot_cold_tE, CXX, ALLOC, 1, 0, 0, true) \
    ROW(_ZnamRKSt9nothrow_tN8tcmalloc10hot_cold_tE, CXX, ALLOC, 1, 0, 0, false) \
    ROW(_ZnamSt11align_val_tN8tcmalloc10hot_cold_tE, CXX, ALLOC, 1, 0, 0, true) \
    ROW(_ZnamSt11align_val_tRKSt9nothrow_tN8tcmalloc10hot_cold_tE, CXX, ALLOC, 1, 0, 0, false)

#define MAPPING_ENTRY_POINTS(ROW) \
    ROW(mmap,                                MAPPING,  MMAP,            2, 0, 1, false) \
    ROW(mmap64,                              MAPPING,  MMAP,            2, 0, 1, false) \
    ROW(munmap,                              MAPPING,  MUNMAP,          2, 0, 1, false) \
    ROW(mremap,                              MAPPING,  MREMAP,          3, 0, 1, false)
/* clang-format on */
