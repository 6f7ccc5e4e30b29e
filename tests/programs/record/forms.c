/* Uses every form of NVTX range and mark, about a hundred times a second, until its input closes.
 */
#include <nvtx3/nvToolsExt.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static nvtxEventAttributes_t attributes(int type, nvtxMessageValue_t message, uint32_t category)
{
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .category = category,
                                   .messageType = type,
                                   .message = message};
}

static void *end_elsewhere(void *id)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void frame(int number, nvtxDomainHandle_t early, nvtxStringHandle_t early_text)
{
    char name[32];
    snprintf(name, sizeof name, "frame %d", number);
    nvtxRangePushA(name);
    snprintf(name, sizeof name, "the buffer is reused");
    nvtxRangePushW(L"wide \u691c\u51fa");
    nvtxMarkA("mark");
    nvtxRangePop();

    nvtxNameOsThreadA((uint32_t)syscall(SYS_gettid), "named thread");
    nvtxDomainHandle_t domain = nvtxDomainCreateW(L"late domain");
    nvtxDomainNameCategoryA(domain, 7, "late category");
    nvtxEventAttributes_t late = attributes(
        NVTX_MESSAGE_TYPE_REGISTERED,
        (nvtxMessageValue_t){.registered = nvtxDomainRegisterStringA(domain, "late string")}, 7);
    nvtxDomainRangePushEx(domain, &late);
    nvtxDomainRangePop(domain);
    nvtxDomainDestroy(domain);

    nvtxEventAttributes_t old =
        attributes(NVTX_MESSAGE_TYPE_REGISTERED, (nvtxMessageValue_t){.registered = early_text}, 3);
    nvtxDomainRangeEnd(early, nvtxDomainRangeStartEx(early, &old));

    nvtxRangeId_t id = nvtxRangeStartA("across threads");
    pthread_t thread;
    pthread_create(&thread, NULL, end_elsewhere, &id);
    pthread_join(thread, NULL);
    nvtxRangePop();
}

int main(void)
{
    nvtxDomainHandle_t early = nvtxDomainCreateA("early domain");
    nvtxStringHandle_t early_text = nvtxDomainRegisterStringA(early, "early string");
    nvtxDomainNameCategoryA(early, 3, "early category");
    puts("ready");
    fflush(stdout);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int number = 0, woken;
    while ((woken = poll(&input, 1, 10)) == 0)
        frame(number++, early, early_text);
    return woken < 0;
}
