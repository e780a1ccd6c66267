"""Scheduling and memory settings for the control loop."""

import ctypes
import gc
import os
import platform
import resource
import struct

from rtcontrol.config.schema import Realtime
from rtcontrol.errors import UserError

_MCL_CURRENT = 1
_MCL_FUTURE = 2
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # older C libraries have no wrapper for it
_TIME_SLICE_NS = 700_000


def wake_promptly() -> None:
    """Ask for a short time slice, for this thread and those that it will start. It needs no privilege.

    From Linux 6.12 a thread with a shorter slice preempts a busy one, such as the learner, on waking. Otherwise
    it may wait out that one's 3 ms. Older kernels ignore the request.
    """
    call = _SCHED_SETATTR.get(platform.machine())
    if call and os.sched_getscheduler(0) == os.SCHED_OTHER:
        attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, 0, os.nice(0), 0, _TIME_SLICE_NS, 0, 0)
        ctypes.CDLL(None).syscall(call, 0, attributes, 0)


def raise_priority(priority: int | None) -> None:
    """For every thread there is: a message passes through the middleware's before it reaches ours."""
    if priority is None:
        return
    try:
        for thread in _threads():
            os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(priority))
    except PermissionError:
        raise UserError(
            "realtime.priority: this user may not use SCHED_FIFO. Add `USER - rtprio 49` to "
            "/etc/security/limits.conf and log in again, or leave the key out"
        ) from None


def prepare_control_process(settings: Realtime) -> None:
    """Call it once, when all is built and before the first tick."""
    if settings.cores:
        allowed = os.sched_getaffinity(0)
        try:
            for thread in _threads():
                os.sched_setaffinity(thread, settings.cores)
        except OSError:
            pass  # none of them exists, which is told below
        if os.sched_getaffinity(0) != set(settings.cores):
            raise UserError(
                f"realtime.cores: cannot run on {settings.cores}. This process has {sorted(allowed)}"
            )
    if settings.lock_memory:
        # Under a finite limit locking can succeed, and a later allocation fail in mid-run.
        limited = (
            resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] != resource.RLIM_INFINITY and os.geteuid() != 0
        )
        if limited or ctypes.CDLL(None).mlockall(_MCL_CURRENT | _MCL_FUTURE) != 0:
            raise UserError(
                "realtime.lock_memory: this user may not lock memory. Add `USER - memlock unlimited` to "
                "/etc/security/limits.conf and log in again, or leave the key out"
            )
    raise_priority(settings.priority)
    gc.collect()
    gc.freeze()  # later collections then have next to nothing to walk


def _threads() -> list[int]:
    return [int(thread.name) for thread in os.scandir("/proc/self/task")]
