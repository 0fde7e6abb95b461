/* Returns 0 if the SYCL runtime answers. Needs no GPU. */
const void* sycl_category(void) __asm__("_ZN4sycl3_V113sycl_categoryEv");

int probe(void) { return !sycl_category(); }
