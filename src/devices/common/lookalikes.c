/* Several vendors ship libraries under NVIDIA's or AMD's file names. A card must appear once, under
 * its own type, so each such library and each of its cards has one owner. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "symbols.h"
#include "vendors.h"

/* Set once, by vendor_open. */
static const vendor *self;
static library_judge accept_library;

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The vendor whose file name this is, if others borrow that name. */
static const vendor *imitated_vendor(const char *file) {
    if (starts_with(file, "libcuda")) {
        return vendor_named("nvidia");
    }
    return starts_with(file, "libamdhip64") ? vendor_named("amd") : NULL;
}

static bool has_own_file(const vendor *v, const library *candidate, const char *real_path) {
    (void)candidate;
    FOR_EACH_NAME(prefix, v->own_files) {
        if (starts_with(path_file_name(real_path), *prefix)) {
            return true;
        }
    }
    return false;
}

static bool has_own_symbol(const vendor *v, const library *candidate, const char *real_path) {
    (void)real_path;
    void *address;
    FOR_EACH_NAME(name, v->own_symbols) {
        if (symbol_bind(candidate->handle, "", *name, &address)) {
            return true;
        }
    }
    return false;
}

static bool is_in_own_folder(const vendor *v, const library *candidate, const char *real_path) {
    return v->imitation_folders && strchr(candidate->path, '/') &&
           (library_is_under_root(&v->search, v->imitation_folders, candidate->path) ||
            library_is_under_root(&v->search, v->imitation_folders, real_path));
}

/* From the strongest evidence to the weakest. */
static const struct {
    bool (*holds)(const vendor *, const library *, const char *real_path);
    const char *text;
} marks[] = {
    {has_own_file, "the file that it links to"},
    {has_own_symbol, "its exports"},
    {is_in_own_folder, "its folder"},
};

/* Exports can be seen only after loading. But NVIDIA's own runtime, once loaded, would stand in for
 * the copy that the program loads later; it differs in having no driver beside it. */
static bool is_worth_loading(const library *candidate) {
    return self->own_symbols && self->search.helpers &&
           library_has_beside(candidate, self->search.helpers[0]);
}

static bool is_ours(library *candidate) {
    const vendor *original = imitated_vendor(candidate->file);
    if (!original) {
        return true;
    }
    char resolved[PATH_MAX];
    const char *real_path = strchr(candidate->path, '/') && realpath(candidate->path, resolved)
                                ? resolved
                                : candidate->path;
    for (size_t i = 0; i < COUNT_OF(marks); ++i) {
        for (const vendor *v = vendors; v->name; ++v) {
            if (marks[i].holds(v, candidate, real_path)) {
                return v == self || library_refuse(candidate, "it belongs to %s, going by %s",
                                                   v->name, marks[i].text);
            }
        }
    }
    if (self == original || (!candidate->handle && is_worth_loading(candidate))) {
        return true;
    }
    return library_refuse(candidate, "nothing marks it as %s's and not %s's; if it is, set %s",
                          self->name, original->name, self->search.variables[0]);
}

static bool is_ours_and_works(library *candidate) {
    return is_ours(candidate) && accept_library(candidate);
}

infiniStatus_t vendor_open(const char *name, const library_search *search, library_judge accept,
                           library *found) {
    self = vendor_named(name);
    accept_library = accept;
    library_options options = {.before_loading = is_ours, .after_loading = is_ours_and_works};
    return library_open(search ? search : &self->search, options, found);
}

const vendor *vendor_of_pci_device(const char *sysfs_folder, const char *pci_address) {
    char address[32] = "", path[PATH_MAX], text[16];
    for (size_t i = 0; pci_address[i] && i + 1 < sizeof address; ++i) {
        address[i] = (char)tolower((unsigned char)pci_address[i]);
    }
    snprintf(path, sizeof path, "%s/%s/vendor", sysfs_folder, address);
    FILE *file = fopen(path, "re");
    if (!file) {
        return NULL;
    }
    unsigned long id = fgets(text, sizeof text, file) ? strtoul(text, NULL, 16) : 0;
    fclose(file);
    for (const vendor *v = vendors; id && v->name; ++v) {
        if (v->pci_vendor == id) {
            return v;
        }
    }
    return NULL;
}

static const vendor *vendor_of_card_name(const char *card_name) {
    for (const vendor *v = vendors; v->name; ++v) {
        FOR_EACH_NAME(mark, v->card_names) {
            if (strstr(card_name, *mark)) {
                return v;
            }
        }
    }
    return NULL;
}

infiniStatus_t vendor_check_card(const char *name, const char *card_name, const char *pci_address) {
    const vendor *owner = vendor_of_pci_device("/sys/bus/pci/devices", pci_address);
    const char *evidence = owner ? "PCI vendor" : "name";
    if (!owner) {
        owner = vendor_of_card_name(card_name);
    }
    if (!owner || strcmp(owner->name, name) == 0) {
        return PLUGIN_OK;
    }
    return plugin_fail(INFINI_STATUS_DEVICE_NOT_FOUND,
                       "the library's card \"%s\" belongs to %s, going by its %s", card_name,
                       owner->name, evidence);
}
