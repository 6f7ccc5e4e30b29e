// An application of the fake Holoscan, on one thread. The camera's frames are broadcast to a writer,
// and to a detector that gets every fourth one. Two microphones share the mixer's port, and a display
// reads the latest of a gauge twice. A clip has been played to its end.
// usage: application flowing|hung|finished|stopping|restarting|unknown-port|unused|timed
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "fake.hpp"

using namespace nvidia::gxf;

struct OwnReceiver : DoubleBufferReceiver {
    int receive_abi(long *message) override { return DoubleBufferReceiver::receive_abi(message); }
};

struct Application {
    Context *context = new Context;
    std::map<std::string, int64_t> ids;
    long last_message = 1000, frames = 0;

    int64_t entity(const std::string &name)
    {
        if (!ids.count(name)) {
            Entity &made = context->entities[++context->last_id];
            ids[name] = made.id = context->last_id;
            made.name = name;
        }
        return ids[name];
    }

    template <typename Class> int64_t add(const std::string &owner, const std::string &name, const char *type = "")
    {
        auto component = std::make_unique<Class>();
        component->entity = entity(owner);
        component->name = name;
        component->type = type;
        context->components[++context->last_id] = std::move(component);
        return ids[owner + "." + name] = context->last_id;
    }

    void connect(const std::string &from, int64_t receiver, const char *port = "out")
    {
        int64_t transmitter = add<DoubleBufferTransmitter>(from, port);
        int64_t connection = add<Component>("connections", "", "nvidia::gxf::Connection");
        context->components[connection]->handles = {{"source", transmitter}, {"target", receiver}};
    }

    template <typename Class> Class &port(const std::string &name)
    {
        return static_cast<Class &>(*context->components.at(ids.at(name)));
    }

    void send(const char *from, long message, const char *to)
    {
        auto &transmitter = port<DoubleBufferTransmitter>(from);
        transmitter.publish_abi(message);
        if (transmitter.queue != std::deque<long>{message})
            abort();
        transmitter.queue.clear();
        port<DoubleBufferReceiver>(to).queue.push_back(message);
    }

    void expect(const char *at, long wanted)
    {
        long message = 0;
        if (port<DoubleBufferReceiver>(at).receive_abi(&message) != !wanted || message != wanted)
            abort();
    }

    explicit Application(const std::string &mode)
    {
        add<Component>("_broadcast_camera_out", "broadcast", "nvidia::gxf::Broadcast");
        connect("camera", add<DoubleBufferReceiver>("_broadcast_camera_out", "in"));
        connect("_broadcast_camera_out", add<holoscan::AnnotatedDoubleBufferReceiver>("writer", "in"), "0");
        connect("_broadcast_camera_out", add<DoubleBufferReceiver>("detector", "frames"), "1");
        connect("detector", mode == "unknown-port" ? add<OwnReceiver>("tracker", "in")
                                                   : add<DoubleBufferReceiver>("tracker", "in"));
        connect("left", add<DoubleBufferReceiver>("mixer", "in"));
        connect("right", ids["mixer.in"]);
        connect("gauge", add<AsyncBufferReceiver>("display", "in"));
        connect("clip", add<DoubleBufferReceiver>("player", "in"));
        add<CountSchedulingTerm>("clip", "count", "nvidia::gxf::CountSchedulingTerm");
        for (auto &[id, each] : context->entities) {
            each.stage = mode == "finished" ? 0 : 2;
            each.status = mode == "hung" && each.name == "detector" ? TICKING : IDLE;
        }
        holoscan::start(context);
    }

    void see(bool detects)
    {
        long frame = 100 + frames++ % 3; // ids come round again, as in Holoscan 4
        send("camera.out", frame, "_broadcast_camera_out.in");
        expect("_broadcast_camera_out.in", frame);
        send("_broadcast_camera_out.0", frame, "writer.in");
        port<DoubleBufferReceiver>("detector.frames").queue.clear();
        send("_broadcast_camera_out.1", frame, "detector.frames");
        expect("writer.in", frame);
        expect("writer.in", 0);
        if (detects) {
            expect("detector.frames", frame);
            send("detector.out", ++last_message, "tracker.in");
            expect("tracker.in", last_message);
        }
    }

    // For each line of input, prints the nanoseconds that one message takes.
    int time_messages()
    {
        const int count = 1000;
        auto &transmitter = port<DoubleBufferTransmitter>("detector.out");
        auto &receiver = port<DoubleBufferReceiver>("tracker.in");
        while (getchar() != EOF) {
            auto began = std::chrono::steady_clock::now();
            for (long i = 0, message; i < count; i++) {
                transmitter.publish_abi(++last_message);
                transmitter.queue.swap(receiver.queue);
                receiver.receive_abi(&message);
            }
            printf("%f\n", std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count() / count);
        }
        return 0;
    }

    void turn(bool detects)
    {
        see(detects);
        send("left.out", ++last_message, "mixer.in");
        send("right.out", ++last_message, "mixer.in");
        expect("mixer.in", last_message - 1);
        expect("mixer.in", last_message);
        send("gauge.out", ++last_message, "display.in");
        expect("display.in", last_message);
        expect("display.in", last_message);
        try {
            port<DoubleBufferReceiver>("mixer.in").receive_abi(nullptr);
            abort();
        } catch (const std::invalid_argument &) {
            usleep(2000);
        }
    }
};

int main(int, char **words)
{
    std::string mode = words[1];
    setlinebuf(stdout);
    if (mode == "unused") {
        puts("ready");
        return pause();
    }
    std::thread(pause).detach(); // as a scheduler starts its thread
    // A handler of the application's own, whose context is no context.
    holoscan::SignalHandler::get_instance().contexts[reinterpret_cast<void *>(8)][SIGINT] = [](void *, int) {};
    for (bool first = true;; first = false) {
        Application application(mode);
        if (first)
            puts("ready");
        if (mode == "timed")
            return application.time_messages();
        if (mode == "hung" || mode == "finished")
            return pause();
        for (int turn = 0; mode != "restarting" || turn < 10; turn++) {
            application.turn(turn % 4 == 0);
            // Once the agent has asked, its next question is far off.
            if (mode == "stopping"  && application.context->was_asked) {
                usleep(50000);
                holoscan::stop(application.context);
                return pause();
            }
        }
        holoscan::destroy(application.context);
    }
}
