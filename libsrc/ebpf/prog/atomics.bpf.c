/* What account/accounting.h needs in order to run on many CPUs, and under the verifier. */

#define COMPILED_AS_BPF

#define ONCE(place) (*(volatile __typeof__(place) *)&(place))
#define atomic_add(place, amount) ((void)__sync_fetch_and_add(&(place), amount))
/* Newer libbcc rejects a fetch-and-add whose result is used. */
#define atomic_add_fetch(place, amount) (__sync_fetch_and_sub(&(place), -(amount)) + (amount))
#define swap_if_equal(place, old, new) (__sync_val_compare_and_swap(&(place), old, new) == (old))
/* Hides a value from the optimiser, where the verifier must see the code as it is written. */
#define opaque(variable) __asm__ volatile("" : "+r"(variable))
