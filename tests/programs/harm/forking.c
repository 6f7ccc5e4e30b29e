/* Preloaded, it forks the moment that anything has registered a fork handler, as another thread
 * might. It aborts if the child does not come through. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void handler(void);
typedef int registrar(handler *before, handler *in_parent, handler *in_child, void *module);

registrar register_and_fork __asm__("__register_atfork");

int register_and_fork(handler *before, handler *in_parent, handler *in_child, void *module)
{
    registrar *real = (registrar *)dlsym(RTLD_NEXT, "__register_atfork");
    int result = real(before, in_parent, in_child, module), status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    if (waitpid(child, &status, 0) != child || status != 0)
        abort();
    return result;
}
