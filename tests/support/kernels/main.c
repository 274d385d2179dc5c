// Runs the kernels in a process of their own, so that tests can use an emulator or a sanitizer.
// It reads blobs from standard input, each after its length, and writes each step's logits to standard output.
#include <stdio.h>
#include <stdlib.h>

#include "decoder.h"

static int64_t read_number(void) {
    int64_t number;
    return fread(&number, sizeof number, 1, stdin) == 1 ? number : -1;
}

// Each blob has exactly its own size, so that the address sanitizer notices a read past its end.
static void *read_blob(void) {
    int64_t size = read_number();
    void *blob = malloc(size);
    if (fread(blob, 1, size, stdin) != (size_t)size) abort();
    return blob;
}

int main(void) {
    Pool *pool = create_pool(3);
    void *file = read_blob(), *model = read_blob(), *cache = read_blob();
    for (int64_t count; (count = read_number()) >= 0;) {
        int64_t size = read_number();
        void *feeds = read_blob(), *pages = read_blob(), *embedded = read_blob(), *logits = malloc(size);
        if (!run_step(pool, file, model, cache, (int32_t)count, feeds, pages, embedded, logits)) abort();
        fwrite(logits, 1, size, stdout);
        fflush(stdout);
        free(feeds), free(pages), free(embedded), free(logits);
    }
    destroy_pool(pool);
    free(file), free(model), free(cache);
}
