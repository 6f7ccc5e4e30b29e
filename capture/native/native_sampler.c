#include "capture/native/native_sampler.h"
struct native_sampler *native_sampler_open(struct trace *trace, uint32_t process, int64_t zero_ns,
                                           native_sampler_skips *skips, const void *context)
{
    (void)trace, (void)process, (void)zero_ns, (void)skips, (void)context;
    return NULL;
}
void native_sampler_poll(struct native_sampler *sampler)
{
    (void)sampler;
}
void native_sampler_renumber(struct native_sampler *sampler, const struct renumbering *renumbering)
{
    (void)sampler, (void)renumbering;
}
void native_sampler_close(struct native_sampler *sampler)
{
    (void)sampler;
}
