// The fake libholoscan_core.so.
#include <cstdlib>

#include "fake.hpp"

namespace holoscan {

int AnnotatedDoubleBufferReceiver::receive_abi(long *message)
{
    return DoubleBufferReceiver::receive_abi(message);
}

struct sigaction SignalHandler::signal_handler_;

SignalHandler::SignalHandler()
{
    signal_handler_.sa_handler = _Exit;
    sigaction(SIGTERM, &signal_handler_, nullptr);
}

SignalHandler &SignalHandler::get_instance()
{
    static SignalHandler instance;
    return instance;
}

void start(nvidia::gxf::Context *context)
{
    SignalHandler &handler = SignalHandler::get_instance();
    std::lock_guard<std::recursive_mutex> lock(handler.mutex);
    handler.contexts[context][SIGTERM] = [](void *, int) {};
}

void stop(nvidia::gxf::Context *context)
{
    context->executor.deactivate(1);
}

void destroy(nvidia::gxf::Context *context)
{
    SignalHandler &handler = SignalHandler::get_instance();
    std::lock_guard<std::recursive_mutex> lock(handler.mutex);
    handler.contexts.erase(context);
    context->alive = false;
}

} // namespace holoscan
