/* Preloaded into dstop. While the file that FAKE_SLOW_READS names exists, a read of another
 * process's memory waits, except on the main thread: the Python sampler has lost its core. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

static __typeof__(&process_vm_readv) real;

/* Early, because dlsym takes a lock, which dstop's attach helper may inherit locked. */
__attribute__((constructor)) static void find_real_call(void)
{
    real = (__typeof__(real))dlsym(RTLD_NEXT, "process_vm_readv");
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count,
                         unsigned long flags)
{
    const char *path = getenv("FAKE_SLOW_READS");
    while (path && gettid() != getpid() && access(path, F_OK) == 0)
        usleep(1000);
    return real(pid, local, local_count, remote, remote_count, flags);
}
