/* The tables of docs/devices.md against the code. */
#include <stdio.h>

#include "support/testing.h"

#include "common/vendors.h"

static char page[32 << 10];

static int read_page(void **state UNUSED) {
    FILE *file = fopen(PAGE, "r");
    if (!file) {
        return 1;
    }
    size_t length = fread(page, 1, sizeof page - 1, file);
    return fclose(file) != 0 || length == sizeof page - 1;
}

static void write_cell(FILE *row, const char *const *names) {
    FOR_EACH_NAME(name, names) { fprintf(row, "%s `%s`", name == names ? "" : ",", *name); }
    fputs(" |", row);
}

/* The rest of the line that starts with `start`. */
static const char *find_row(const char *start) {
    const char *row = strstr(page, start);
    if (!row) {
        fail_msg("docs/devices.md has no row that starts with:%s", start);
        abort();
    }
    return row + strlen(start);
}

TEST(every_type_has_its_number_and_its_evidence) {
    infiniDevice_t types[64];
    size_t count = 0;
    assert_ok(infinirtGetDeviceTypes(types, COUNT_OF(types), &count));
    assert_in_range(count, 14, COUNT_OF(types));
    for (size_t i = 0; i < count; ++i) {
        infinirtDeviceTypeInfo_t info = {.struct_size = sizeof info};
        assert_ok(infinirtGetDeviceTypeInfo(types[i], &info));
        char start[128], evidence[64] = "";
        snprintf(start, sizeof start, "\n| `%s` | %d |", info.name, (int)types[i]);
        assert_int_equal(sscanf(find_row(start), "%*[^|]| %63[^|:]", evidence), 1);
        assert_true(strstr(evidence, "Run on hardware") || strstr(evidence, "Simulated only") ||
                    strstr(evidence, "Checked against the real library"));
    }
}

TEST(every_vendor_is_searched_for_where_the_page_says) {
    for (const vendor *v = vendors; v->name; ++v) {
        char start[1024];
        FILE *row = fmemopen(start, sizeof start, "w");
        assert_non_null(row);
        fprintf(row, "\n| `%s` |", v->name);
        write_cell(row, v->search.variables);
        write_cell(row, v->search.default_roots);
        write_cell(row, v->search.folders);
        write_cell(row, v->search.files);
        assert_int_equal(fclose(row), 0);
        assert_int_equal(*find_row(start), '\n');
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_has_its_number_and_its_evidence),
        cmocka_unit_test(every_vendor_is_searched_for_where_the_page_says),
    };
    return cmocka_run_group_tests(tests, read_page, NULL);
}
