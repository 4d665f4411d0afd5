/* A prefill process fills a KV cache and hands it to a decode process, which goes on writing to the
 * same memory. Only the handle, 256 bytes, passes between them.
 *
 *     handover [DEVICE]    such as "nvidia"; the default is "cpu" */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <infini/rt.h>

/* Each token's row is filled with a byte of its own, in place of a model's keys and values. */
enum { CONTEXT = 1024, PROMPT = 200, ROW_BYTES = 16 << 10 };

typedef struct {
    infinirtSharedHandle_t cache;
    size_t tokens;
} message;

static void require(int holds, const char *otherwise) {
    if (!holds) {
        fprintf(stderr, "handover: %s\n", otherwise);
        exit(EXIT_FAILURE);
    }
}

static void check(infiniStatus_t status) {
    require(status == INFINI_STATUS_SUCCESS, infinirtGetLastErrorMessage());
}

static unsigned char byte_of(size_t token) { return (unsigned char)(token % 251 + 1); }

/* Complete on return. The library orders nothing between processes, so each says that a row is
 * ready only after that. */
static void write_row(char *cache, size_t token) {
    check(infinirtMemset(cache + token * ROW_BYTES, byte_of(token), ROW_BYTES));
}

static void verify_rows(const char *cache, size_t tokens) {
    for (size_t token = 0; token < tokens; token++) {
        unsigned char last = 0;
        check(infinirtMemcpy(&last, cache + (token + 1) * ROW_BYTES - 1, 1, INFINIRT_MEMCPY_D2H));
        require(last == byte_of(token), "a row of the cache is wrong");
    }
}

static void send_to(int peer, const message *out) {
    require(send(peer, out, sizeof *out, MSG_NOSIGNAL) == sizeof *out, "the other side has ended");
}

static void receive_from(int peer, message *in) {
    require(recv(peer, in, sizeof *in, MSG_WAITALL) == sizeof *in, "the other side has ended");
}

static void prefill(const char *device, int peer) {
    infiniDevice_t type;
    message state = {.tokens = 0};
    void *cache;
    check(infinirtGetDeviceTypeByName(device, &type));
    check(infinirtSetDevice(type, 0));
    check(infinirtMallocShared(&cache, (size_t)CONTEXT * ROW_BYTES, &state.cache));
    while (state.tokens < PROMPT) {
        write_row(cache, state.tokens++);
    }
    send_to(peer, &state);

    receive_from(peer, &state);
    verify_rows(cache, state.tokens);
    printf("prefill wrote %d rows, and decode appended to the same memory: it now has %zu\n",
           PROMPT, state.tokens);
    check(infinirtFree(cache));
}

static void decode(int peer) {
    message state;
    void *cache;
    size_t size;
    receive_from(peer, &state);
    check(infinirtMemImport(&cache, &size, &state.cache));

    /* The import has found the device, whatever its number is in this process. */
    infinirtPointerAttributes_t where = {.struct_size = sizeof where};
    check(infinirtPointerGetAttributes(cache, &where));
    check(infinirtSetDevice(where.device_type, where.device_id));
    verify_rows(cache, state.tokens);
    while (state.tokens < size / ROW_BYTES) {
        write_row(cache, state.tokens++);
    }
    check(infinirtFree(cache));
    send_to(peer, &state);
}

int main(int argc, char **argv) {
    int ends[2], status = 0;
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "cannot make a socket");
    /* Before any use of a GPU, whose driver does not survive a fork. */
    pid_t child = fork();
    require(child >= 0, "cannot start a process");
    close(ends[child != 0]);
    if (child == 0) {
        decode(ends[1]);
        return EXIT_SUCCESS;
    }
    prefill(argc > 1 ? argv[1] : "cpu", ends[0]);
    require(waitpid(child, &status, 0) == child && status == 0, "the decode process failed");
    return EXIT_SUCCESS;
}
