/* The agent's own declarations against GStreamer's real headers. */
#include <gst/gst.h>

#include "capture/agent/gstreamer/abi.h"
#include "tests/support/unit.h"

#define SAME(ours, field, theirs, member)                                                          \
    assert_int_equal(offsetof(struct ours, field), offsetof(theirs, member));                      \
    assert_int_equal(sizeof(((struct ours *)NULL)->field), sizeof(((theirs *)NULL)->member))

TEST(every_field_lies_where_gstreamer_has_it)
{
    SAME(abi_object, lock, GstObject, lock);
    SAME(abi_object, name, GstObject, name);
    SAME(abi_object, parent, GstObject, parent);
    SAME(abi_object, flags, GstObject, flags);
    SAME(abi_element, target_state, GstElement, target_state);
    SAME(abi_element, current_state, GstElement, current_state);
    SAME(abi_element, pads, GstElement, pads);
    SAME(abi_bin, children, GstBin, children);
    SAME(abi_element_class, factory, GstElementClass, elementfactory);
    SAME(abi_pad, direction, GstPad, direction);
    SAME(abi_pad, peer, GstPad, peer);
    SAME(abi_probe_info, data, GstPadProbeInfo, data);
    SAME(abi_pad, object, GstPad, object);
    SAME(abi_pad, probes, GstPad, probes.hooks);
    SAME(abi_pad, probe_count, GstPad, num_probes);
    SAME(abi_hook, next, GHook, next);
    SAME(abi_hook, data, GHook, data);
    SAME(abi_hook, id, GHook, hook_id);
    SAME(abi_hook, call, GHook, func);
    SAME(abi_segment, start, GstSegment, start);
    SAME(abi_buffer, pts, GstBuffer, pts);
    SAME(abi_probe_info, type, GstPadProbeInfo, type);
    SAME(abi_probe_info, id, GstPadProbeInfo, id);
}

TEST(every_constant_has_gstreamers_value)
{
    assert_true(ABI_NO_TIME == GST_CLOCK_TIME_NONE);
    assert_int_equal(ABI_PROBE_ON_BUFFER, GST_PAD_PROBE_TYPE_BUFFER);
    assert_int_equal(ABI_PROBE_DROP, GST_PAD_PROBE_DROP);
    assert_int_equal(ABI_PROBE_HANDLED, GST_PAD_PROBE_HANDLED);
    assert_int_equal(ABI_PAD_SOURCE, GST_PAD_SRC);
    assert_int_equal(ABI_PAD_ENDED, GST_PAD_FLAG_EOS);
    assert_int_equal(ABI_EVENT_SEGMENT, GST_EVENT_SEGMENT);
    assert_int_equal(ABI_PLAYING, GST_STATE_PLAYING);
    assert_int_equal(ABI_PROBE_ON_BUFFERS,
                     GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_BUFFER_LIST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_lies_where_gstreamer_has_it),
        cmocka_unit_test(every_constant_has_gstreamers_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
