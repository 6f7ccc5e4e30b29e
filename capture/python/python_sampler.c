#include "capture/python/python_sampler.h"
struct python_sampler *python_sampler_open(struct trace *trace, uint32_t process, int64_t zero_ns,
                                           bool stacks)
{
    (void)trace, (void)process, (void)zero_ns, (void)stacks;
    return NULL;
}
void python_sampler_poll(struct python_sampler *sampler)
{
    (void)sampler;
}
void python_sampler_renumber(struct python_sampler *sampler, const struct renumbering *renumbering)
{
    (void)sampler, (void)renumbering;
}
void python_sampler_close(struct python_sampler *sampler)
{
    (void)sampler;
}
bool python_sampler_gil(const struct python_sampler *sampler, uint64_t *address,
                        uint64_t *size_bytes)
{
    (void)sampler;
    *address = *size_bytes = 0;
    return false;
}
bool python_sampler_has_thread(const struct python_sampler *sampler, int32_t tid)
{
    (void)sampler, (void)tid;
    return false;
}
