/* A camera, two workers and a writer, joined by a queue and a pipe. usage: native CASE
 * A line that ends in `guilty: CASE` is that case's answer. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline)) static

static const char *fault;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t model_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER, emptied = PTHREAD_COND_INITIALIZER;
static int queued, results[2];
static char result[65536];
static volatile unsigned long sum;

static int is(const char *name)
{
    return strcmp(fault, name) == 0;
}

OWN_FRAME void change_queue(int by, int blocked_at, pthread_cond_t *own, pthread_cond_t *other)
{
    pthread_mutex_lock(&queue_lock);
    while (queued == blocked_at)
        pthread_cond_wait(own, &queue_lock);
    queued += by;
    pthread_mutex_unlock(&queue_lock);
    pthread_cond_signal(other);
}

OWN_FRAME void *camera(void *name)
{
    pthread_setname_np(pthread_self(), name);
    while (usleep(16000) == 0)
        change_queue(1, 2, &emptied, &filled);
    return NULL;
}

OWN_FRAME void *detect(void *name)
{
    pthread_setname_np(pthread_self(), name);
    do {
        change_queue(-1, 0, &filled, &emptied);
        pthread_mutex_lock(&model_lock);   /* waits: lock */
        usleep(is("lock") ? 40000 : 1000); /* guilty: lock */
        pthread_mutex_unlock(&model_lock);
        usleep(1000);
    } while (write(results[1], result, sizeof result) > 0);
    return NULL;
}

OWN_FRAME void compress(void)
{
    for (unsigned long i = 0; i < 2000000; i++)
        sum += i;
}

OWN_FRAME void *store(void *name)
{
    static char taken[sizeof result];
    pthread_setname_np(pthread_self(), name);
    while (read(results[0], taken, sizeof taken) > 0) {
        for (int i = 0; i < (is("work") ? 100 : 0); i++)
            compress();
        usleep(is("queue") ? 50000 : is("hung") ? 1000000000 : 100); /* guilty: queue hung */
    }
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t thread;
    if (count != 2 || pipe(results) != 0)
        return 2;
    fault = arguments[1];
    pthread_create(&thread, NULL, camera, "camera");
    pthread_create(&thread, NULL, detect, "detector");
    pthread_create(&thread, NULL, detect, "classifier");
    pthread_create(&thread, NULL, store, "writer");
    usleep(500000);
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
