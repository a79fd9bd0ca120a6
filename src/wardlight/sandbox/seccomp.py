"""A filter of the system calls that namespaces do not confine, as the kernel's BPF."""

import errno
import platform
import struct

from wardlight.sandbox.failures import NoSandboxError

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # column, and AUDIT_ARCH
_SOCKET = (41, 198)
_ABSENT = {
    # Memory that belongs to no process and to no folder, and so would not be counted.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
    # The host's keyrings.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # Ways into the kernel that no model needs. io_uring would also get round this filter.
    "bpf": (321, 280),
    "io_uring_setup": (425, 425),
    "perf_event_open": (298, 241),
    "syslog": (103, 116),
    "userfaultfd": (323, 282),
}
# Unix, IPv4, IPv6 and netlink. Others, such as a virtual machine's vsock, ignore the namespace.
_FAMILIES = (1, 2, 10, 16)

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16  # offsets in struct seccomp_data
_ALLOW, _ERROR, _X32 = 0x7FFF0000, 0x00050000, 0x40000000


def program() -> bytes:
    """A refused call looks absent, so that libraries use their other way."""
    if platform.machine() not in _MACHINES:
        raise NoSandboxError(f"it has no filter of system calls for {platform.machine()}")
    column, architecture = _MACHINES[platform.machine()]
    absent, allow = (_RETURN, 0, 0, _ERROR | errno.ENOSYS), (_RETURN, 0, 0, _ALLOW)
    lines = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), absent]
    lines += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), absent]
    for numbers in _ABSENT.values():
        lines += [(_IF_EQUAL, 0, 1, numbers[column]), absent]
    lines += [(_IF_EQUAL, 1, 0, _SOCKET[column]), allow, (_LOAD, 0, 0, _FIRST_ARGUMENT)]
    for family in _FAMILIES:
        lines += [(_IF_EQUAL, 0, 1, family), allow]
    lines.append((_RETURN, 0, 0, _ERROR | errno.EAFNOSUPPORT))
    return b"".join(struct.pack("HBBI", *line) for line in lines)
