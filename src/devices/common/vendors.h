/* Where each vendor installs its library, and how to tell it from the vendors that imitate it.
 * Every plugin has the whole table, so that all agree on whose a library or a card is. */
#ifndef DEVICES_VENDORS_H
#define DEVICES_VENDORS_H

#include "library.h"

typedef struct {
    const char *name; /* the plugin's */
    library_search search;
    /* It imitates another vendor, so a libcuda, libcudart or libamdhip64 is its own if... */
    const char *const *own_files;         /* the real file's name starts so, */
    const char *const *own_symbols;       /* it or a dependency exports this, */
    const char *const *imitation_folders; /* or it lies here, in lib64 or in lib under its root. */
    const char *const *card_names;        /* a card is its own if its name contains one of these */
    unsigned pci_vendor;
} vendor;

/* Ends with a NULL name. */
extern const vendor vendors[] PLUGIN_LOCAL;

const vendor *vendor_named(const char *name);

/* library_open for vendor `name`, which also refuses other vendors' look-alikes. `search` replaces
 * the table's unless it is NULL. */
infiniStatus_t vendor_open(const char *name, const library_search *search, library_judge accept,
                           library *found);

/* Fails if a card that the library of vendor `name` reports is another vendor's. `card_name` and
 * `pci_address` (such as "0000:3B:00.0") may be "". */
infiniStatus_t vendor_check_card(const char *name, const char *card_name, const char *pci_address);

/* The vendor of the card at `pci_address` in a sysfs folder of PCI devices, or NULL. */
const vendor *vendor_of_pci_device(const char *sysfs_folder, const char *pci_address);

#endif
