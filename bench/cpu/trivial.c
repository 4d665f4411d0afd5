#include "trivial.h"

int bench_trivial_call(int *first, int *second) {
    *first = 0;
    *second = 0;
    return 0;
}
