#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "failure.h"
#include "options.h"

/* Best first. */
static const backend *const backends[] = {
#ifdef DECODE_CUDA
    &cuda_backend,
#endif
    &cpu_backend};

static bool open_device(const backend *device, infiniDevice_t type) {
    infinirtDeviceProperties_t properties = {.struct_size = sizeof properties};
    if (!succeeded(infinirtSetDevice(type, 0)) ||
        !succeeded(infinirtGetDeviceProperties(type, 0, &properties)) || !device->open()) {
        device->close();
        return false;
    }
    printf("device: %s (%s)\n", device->name, properties.name);
    return true;
}

static const backend *choose_device(const char *name) {
    infiniDevice_t wanted, type;
    if (name && !succeeded(infinirtGetDeviceTypeByName(name, &wanted))) {
        return NULL;
    }
    set_error("this build has no kernels for %s", name ? name : "any device that is present");
    for (size_t i = 0; i < sizeof backends / sizeof *backends; i++) {
        int count = 0;
        if (!succeeded(infinirtGetDeviceTypeByName(backends[i]->name, &type)) ||
            !(name ? type == wanted : succeeded(infinirtGetDeviceCount(type, &count)) && count)) {
            continue;
        }
        if (open_device(backends[i], type)) {
            return backends[i];
        }
        if (!name) {
            fprintf(stderr, "decode: passing over %s: %s\n", backends[i]->name, last_error());
        }
    }
    return NULL;
}

static bool write_dot(infinirtRecording_t recording, const char *path) {
    size_t length;
    if (!succeeded(infinirtRecordingExportDot(recording, NULL, 0, &length))) {
        return false;
    }
    char *text = allocate(length + 1, 1);
    bool ok = text && succeeded(infinirtRecordingExportDot(recording, text, length + 1, &length));
    if (ok) {
        fflush(stdout); /* the path may be /dev/stdout */
        FILE *file = fopen(path, "w");
        ok = file && fputs(text, file) >= 0;
        ok = (file && !fclose(file) && ok) || FAIL("cannot write %s: %s", path, strerror(errno));
    }
    free(text);
    return ok;
}

static bool describe(const decoder *d) {
    const model_config *c = &d->model->config;
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    if (!succeeded(infinirtRecordingGetInfo(d->predicting.recording, &info))) {
        return false;
    }
    printf("model: layers %u, width %u, experts %u; batch %u\n", c->layers, c->hidden, c->experts,
           d->count);
    printf("step: operations %zu, segments %zu, native segments %zu\n", info.op_count,
           info.segment_count, info.native_segment_count);
    printf("temporaries: temp_bytes %zu, most live at once %zu (%.2fx)\n", info.temp_bytes,
           d->predicting.live_peak, (double)info.temp_bytes / (double)d->predicting.live_peak);
    printf("cache: %zu of %zu bytes committed\n", d->pages * page_bytes(c), d->state.cache.size);
    return true;
}

/* Every sequence has ended by now, so one more step does the same work and changes no token. */
static bool print_slowest(const decoder *d, size_t count) {
    infinirtRecording_t step = d->predicting.recording;
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    float *ms = succeeded(infinirtRecordingGetInfo(step, &info))
                    ? allocate(info.op_count, sizeof *ms)
                    : NULL;
    bool ok = ms && succeeded(infinirtReplayTimed(step, ms, info.op_count, d->queue.stream));
    for (size_t rank = 0; ok && rank < count && rank < info.op_count; rank++) {
        size_t slowest = 0;
        for (size_t i = 1; i < info.op_count; i++) {
            slowest = ms[i] > ms[slowest] ? i : slowest;
        }
        infinirtOpInfo_t op = {.struct_size = sizeof op};
        if ((ok = succeeded(infinirtRecordingGetOpInfo(step, slowest, &op)))) {
            printf("slowest: %10.2f us  operation %zu, %s\n", 1000 * ms[slowest], slowest, op.name);
        }
        ms[slowest] = -1;
    }
    free(ms);
    return ok;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* A small model's run is over too soon to time, so it is repeated. */
static bool timed_run(decoder *d, decode_mode mode, uint32_t *out) {
    double feeding = 0, predicting = 0, fed = 0, predicted = 0;
    while (feeding + predicting < 0.1) {
        double start = seconds();
        bool ok = decoder_rewind(d) && decoder_feed(d, mode) &&
                  succeeded(infinirtStreamSynchronize(d->queue.stream));
        double middle = seconds();
        if (!ok || !decoder_predict(d, mode) || !decoder_fetch(d, out)) {
            return false;
        }
        feeding += middle - start;
        predicting += seconds() - middle;
        for (uint32_t i = 0; i < d->count; i++) {
            fed += d->prompts[i].length - 1;
        }
        for (size_t i = 0; i < (size_t)d->count * d->new_tokens; i++) {
            predicted += out[i] != NO_TOKEN;
        }
    }
    printf("%s: %.1f new tokens/s, %.1f prompt tokens/s\n",
           mode == DECODE_EAGER ? "eager" : "replay", predicted / predicting, fed / feeding);
    return true;
}

static bool run_and_compare(decoder *d, bool replay_only) {
    size_t total = (size_t)d->count * d->new_tokens;
    uint32_t *eager = allocate(total, sizeof *eager), *replayed = allocate(total, sizeof *replayed);
    bool ok = eager && replayed && (replay_only || timed_run(d, DECODE_EAGER, eager)) &&
              timed_run(d, DECODE_REPLAY, replayed) && describe(d);
    for (size_t i = 0; ok && !replay_only && i < total; i++) {
        ok = eager[i] == replayed[i] ||
             FAIL("new token %zu of prompt %zu is %u eagerly, but %u by replay", i % d->new_tokens,
                  i / d->new_tokens, eager[i], replayed[i]);
    }
    for (size_t first = 0; ok && first < total; first += d->new_tokens) {
        printf("tokens:");
        for (size_t i = first; i < first + d->new_tokens && replayed[i] != NO_TOKEN; i++) {
            printf(" %u", replayed[i]);
        }
        printf("\n");
    }
    if (ok && !replay_only) {
        puts("eager and replay gave the same tokens");
    }
    free(eager);
    free(replayed);
    return ok;
}

static bool decode_on(const backend *device, const options *o) {
    infinirtStream_t stream;
    if (!succeeded(infinirtStreamCreate(&stream))) {
        return false;
    }
    model m;
    bool ok =
        o->model ? model_load(&m, o->model) : model_seed(&m, config_small(o->layers, o->experts));
    if (o->ignore_end) {
        m.config.end_count = 0;
    }
    decoder *d =
        ok ? decoder_create(&m, device, stream, o->prompts, o->count, o->new_tokens) : NULL;
    ok = d && run_and_compare(d, o->replay_only) && (!o->slowest || print_slowest(d, o->slowest)) &&
         (!o->dot || write_dot(d->predicting.recording, o->dot));
    decoder_destroy(d);
    model_free(&m);
    infinirtStreamDestroy(stream);
    return ok;
}

int main(int argc, char **argv) {
    options o;
    bool ok = options_parse(&o, argc, argv);
    if (ok && o.help) {
        fputs(options_help, stdout);
    } else if (ok) {
        const backend *device = choose_device(o.device);
        ok = device && decode_on(device, &o);
        if (device) {
            device->close();
        }
    }
    options_free(&o);
    if (!ok) {
        fflush(stdout);
        fprintf(stderr, "decode: %s\n", last_error());
    }
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
