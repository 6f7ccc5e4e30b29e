// What dstop's agent touches of Holoscan and GXF, under the same symbols and with the same layouts.
// Where the real ones would crash or log an error, these abort.
#include <atomic>
#include <csignal>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace nvidia::gxf {

struct Component {
    virtual ~Component();
    std::string type, name;
    int64_t entity = 0;
    std::map<std::string, int64_t> handles;
};

struct DoubleBufferTransmitter : Component {
    virtual int publish_abi(long message);
    std::deque<long> queue;
};

struct DoubleBufferReceiver : Component {
    virtual int receive_abi(long *message); // throws when it is given no place
    std::deque<long> queue;
};

struct AsyncBufferReceiver : DoubleBufferReceiver {
    int receive_abi(long *message) override;
};

enum class SchedulingConditionType : int32_t { NEVER, READY };

struct CountSchedulingTerm : Component {
    int check_abi(long now, SchedulingConditionType *answer, long *until) const; // it has run out
};

enum Status { NOT_STARTED = 0, TICKING = 4, IDLE = 5 };

struct Entity {
    std::atomic<int8_t> stage{0};
    int64_t id = 0;
    std::string name;
    std::atomic<int> status{NOT_STARTED};
};

struct EntityExecutor {
    int deactivate(long entity);
    int deactivateAll();
    std::atomic<bool> has_entities{true};
};

struct Context {
    std::atomic<bool> alive{true}, was_asked{false};
    EntityExecutor executor;
    int64_t last_id = 0;
    std::map<int64_t, Entity> entities;
    std::map<int64_t, std::unique_ptr<Component>> components;
    char rest[1024];
};

} // namespace nvidia::gxf

namespace holoscan {

struct AnnotatedDoubleBufferReceiver : nvidia::gxf::DoubleBufferReceiver {
    int receive_abi(long *message) override;
};

struct SignalHandler {
    SignalHandler();
    static SignalHandler &get_instance();
    static struct sigaction signal_handler_;
    std::unordered_map<int, std::function<void(int)>> global;
    std::unordered_map<void *, std::unordered_map<int, std::function<void(void *, int)>>> contexts;
    std::recursive_mutex mutex;
};

void start(nvidia::gxf::Context *context);
void stop(nvidia::gxf::Context *context);
// It keeps the memory, so that a later use is seen.
void destroy(nvidia::gxf::Context *context);

} // namespace holoscan
