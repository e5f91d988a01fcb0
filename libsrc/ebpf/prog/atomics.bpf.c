/* What account/accounting.h needs in order to run on many CPUs, and under the verifier. */

#define COMPILED_AS_BPF

#define ONCE(place) (*(volatile __typeof__(place) *)&(place))
#define atomic_add(place, amount) ((void)__sync_fetch_and_add(&(place), amount))
/* Newer libbcc rejects a fetch-and-add whose result is used. */
#define atomic_add_fetch(place, amount) (__sync_fetch_and_sub(&(place), -(amount)) + (amount))
#define swap_if_equal(place, old, new) (__sync_val_compare_and_swap(&(place), old, new) == (old))
/* For a 64-bit word that says that others may be read. BPF's only barriers are its atomics. */
#ifdef ARCH_REORDERS_MEMORY
#define load_acquire(place) __sync_val_compare_and_swap(&(place), 0, 0)
#define store_release(place, value) ((void)__sync_lock_test_and_set(&(place), value))
#else
#define load_acquire(place) ONCE(place)
#define store_release(place, value) ((void)(ONCE(place) = (value)))
#endif
/* Hides a value from the optimiser, where the verifier must see the code as it is written. */
#define opaque(variable) __asm__ volatile("" : "+r"(variable))
