/* Two tables. */
#include "model/naming/copies.h"

#include "model/base/array.h"

uint16_t copies_direction(uint32_t cupti_kind)
{
    /* An array is a kind of device memory, and the last three are of managed memory. */
    static const uint16_t directions[] = {
        COPY_UNKNOWN,
        COPY_HOST_TO_DEVICE,
        COPY_DEVICE_TO_HOST,
        COPY_HOST_TO_DEVICE,
        COPY_DEVICE_TO_HOST,
        COPY_DEVICE_TO_DEVICE,
        COPY_DEVICE_TO_DEVICE,
        COPY_DEVICE_TO_DEVICE,
        COPY_DEVICE_TO_DEVICE,
        COPY_HOST_TO_HOST,
        COPY_PEER,
        COPY_HOST_TO_DEVICE,
        COPY_DEVICE_TO_HOST,
        COPY_DEVICE_TO_DEVICE,
    };
    return directions[cupti_kind < COUNT_OF(directions) ? cupti_kind : 0];
}

const char *copies_name(enum copy_direction direction)
{
    static const char *const names[] = {
        [COPY_UNKNOWN] = "copy",
        [COPY_HOST_TO_DEVICE] = "copy HtoD",
        [COPY_DEVICE_TO_HOST] = "copy DtoH",
        [COPY_DEVICE_TO_DEVICE] = "copy DtoD",
        [COPY_HOST_TO_HOST] = "copy HtoH",
        [COPY_PEER] = "copy PtoP",
    };
    return names[direction];
}
