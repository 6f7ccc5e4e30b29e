// The fake libgxf_core.so. A type's id is the address of its name.
#include <cstdlib>
#include <stdexcept>

#include "fake.hpp"

using namespace nvidia::gxf;

Component::~Component() = default;

int DoubleBufferTransmitter::publish_abi(long message)
{
    queue.push_back(message);
    return 0;
}

int DoubleBufferReceiver::receive_abi(long *message)
{
    if (!message)
        throw std::invalid_argument("message");
    if (queue.empty())
        return 1;
    *message = queue.front();
    queue.pop_front();
    return 0;
}

int AsyncBufferReceiver::receive_abi(long *message)
{
    if (queue.empty())
        return 1;
    *message = queue.back();
    return 0;
}

int CountSchedulingTerm::check_abi(long now, SchedulingConditionType *answer, long *until) const
{
    *answer = SchedulingConditionType::NEVER;
    *until = now;
    return 0;
}

int EntityExecutor::deactivate(long)
{
    has_entities = false;
    return 0;
}

int EntityExecutor::deactivateAll()
{
    has_entities = false;
    return 0;
}

struct Type {
    const char *name, *unused;
};

template <typename Items, typename Use> static int with(Context *context, Items &items, int64_t id, Use use)
{
    if (!context->alive)
        abort();
    auto found = items.find(id);
    if (found == items.end())
        return 1;
    use(found->second);
    return 0;
}

extern "C" {

int GxfComponentType(Context *context, int64_t id, Type *type)
{
    return with(context, context->components, id, [&](auto &found) { type->name = found->type.c_str(); });
}

int GxfComponentTypeName(Context *, Type type, const char **name)
{
    *name = type.name;
    return 0;
}

int GxfComponentEntity(Context *context, int64_t id, int64_t *entity)
{
    return with(context, context->components, id, [&](auto &found) { *entity = found->entity; });
}

int GxfComponentName(Context *context, int64_t id, const char **name)
{
    return with(context, context->components, id, [&](auto &found) { *name = found->name.c_str(); });
}

int GxfComponentPointer(Context *context, int64_t id, Type, void **object)
{
    return with(context, context->components, id, [&](auto &found) { *object = found.get(); });
}

int GxfParameterGetHandle(Context *context, int64_t id, const char *key, int64_t *value)
{
    return with(context, context->components, id, [&](auto &found) { *value = found->handles.at(key); });
}

int GxfEntityGetName(Context *context, int64_t id, const char **name)
{
    return with(context, context->entities, id, [&](Entity &found) { *name = found.name.c_str(); });
}

int GxfEntityGetItemPtr(Context *context, int64_t id, void **item)
{
    return with(context, context->entities, id, [&](Entity &found) { *item = &found; });
}

int GxfEntityGetStatus(Context *context, int64_t id, int *status)
{
    return with(context, context->entities, id, [&](Entity &found) {
        if (found.stage == 0 || !context->executor.has_entities)
            abort();
        *status = found.status;
        context->was_asked = true;
    });
}
}
