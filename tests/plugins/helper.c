/* Stands for a vendor's helper library. */
__attribute__((visibility("default"))) int vendor_helper(void) { return 0; }
