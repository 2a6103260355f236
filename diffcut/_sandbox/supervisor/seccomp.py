"""The system calls that Landlock does not cover: each is refused, or passed on to `calls`."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from .libc import syscall
from .policy import Means

# fmt: off
_ON_X86_AND_ARM: dict[str, tuple[int, int | None]] = {
    "add_key": (248, 217), "chmod": (90, None), "chown": (92, None), "connect": (42, 203),
    "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452), "fchown": (93, 55),
    "fchownat": (260, 54), "fcntl": (72, 25), "fremovexattr": (199, 16), "fsetxattr": (190, 7),
    "futimesat": (261, None), "io_uring_setup": (425, 425), "ioctl": (16, 29),
    "keyctl": (250, 219), "kill": (62, 129), "lchown": (94, None), "listen": (50, 201),
    "lremovexattr": (198, 15), "lsetxattr": (189, 6), "mq_open": (240, 180),
    "mq_unlink": (241, 181), "msgctl": (71, 187), "msgget": (68, 186), "msgrcv": (70, 188),
    "msgsnd": (69, 189), "open": (2, None), "openat": (257, 56), "openat2": (437, 437),
    "pidfd_send_signal": (424, 424), "prlimit64": (302, 261), "removexattr": (197, 14),
    "request_key": (249, 218), "rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240),
    "seccomp": (317, 277), "semctl": (66, 191), "semget": (64, 190), "semop": (65, 193),
    "semtimedop": (220, 192), "sendmmsg": (307, 269), "sendmsg": (46, 211), "sendto": (44, 206),
    "setxattr": (188, 5), "shmat": (30, 196), "shmctl": (31, 195), "shmget": (29, 194),
    "socket": (41, 198), "socketpair": (53, 199), "tgkill": (234, 131), "tkill": (200, 130),
    "truncate": (76, 45), "utime": (132, None), "utimensat": (280, 88), "utimes": (235, None),
}
# fmt: on
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_COLUMN, _ARCHITECTURE = _MACHINES.get(os.uname().machine, (0, 0))
NUMBERS = {name: n for name, row in _ON_X86_AND_ARM.items() if (n := row[_COLUMN]) is not None}
_FIRST_UNKNOWN = 463
"""Later calls may be new ways round these rules. Programs do without, as on an older kernel."""

ALLOW, PASS_ON, FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
_PRETEND = FAIL | 0
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_WITH_LISTENER, _UNINTERRUPTED = 8, 32
_ALL_BITS, _SOCKET_TYPE, _FAST_OPEN = 0xFFFFFFFF, 0xF, 0x20000000
_NETLINK = 16


class ArgumentBits(NamedTuple):
    """Whether those bits of an argument have that value."""

    argument: int
    value: int
    bits: int = _ALL_BITS


class Rule(NamedTuple):
    """The first one that fits a call decides."""

    calls: str
    action: int
    conditions: Sequence[ArgumentBits] = ()


def _rules(means: Means) -> Iterator[Rule]:
    denied, is_stream = FAIL | errno.EACCES, ArgumentBits(1, socket.SOCK_STREAM, _SOCKET_TYPE)
    # Only sockets that must connect before they send, since `connect` is what gets checked.
    for family in (socket.AF_INET, socket.AF_INET6):
        for protocol in (0, socket.IPPROTO_TCP):
            yield Rule(
                "socket", ALLOW, [ArgumentBits(0, family), is_stream, ArgumentBits(2, protocol)]
            )
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
        yield Rule(
            "socket socketpair",
            ALLOW,
            [ArgumentBits(0, socket.AF_UNIX), ArgumentBits(1, kind, _SOCKET_TYPE)],
        )
    yield Rule(
        "socket", ALLOW, [ArgumentBits(0, _NETLINK), ArgumentBits(2, 0)]
    )  # It lists the interfaces.
    yield Rule("socket socketpair", denied)
    yield Rule("sendto sendmmsg", denied, [ArgumentBits(3, _FAST_OPEN, _FAST_OPEN)])
    yield Rule("sendmsg", denied, [ArgumentBits(2, _FAST_OPEN, _FAST_OPEN)])
    yield Rule("connect listen", PASS_ON)

    # Landlock guards what is in a file, and not its mode, owner, times or attributes.
    yield Rule("chmod fchmod fchmodat utimensat", PASS_ON)
    yield Rule("chown fchown lchown fchownat utime utimes futimesat", _PRETEND)
    attributes = "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
    yield Rule(attributes, FAIL | errno.EOPNOTSUPP)
    for set_flags in (0x40086602, 0x401C5820):
        yield Rule("ioctl", FAIL | errno.EOPNOTSUPP, [ArgumentBits(1, set_flags)])
    yield Rule("fchmodat2 io_uring_setup", FAIL | errno.ENOSYS)

    # The user's keys, and memory and queues that other programs share.
    yield Rule("add_key keyctl request_key mq_open mq_unlink shmat shmctl shmget", denied)
    yield Rule("msgctl msgget msgrcv msgsnd semctl semget semop semtimedop", denied)

    if means.landlock < 3:  # It does not guard against truncating.
        yield Rule("truncate", denied)
        yield Rule("open", denied, [ArgumentBits(1, os.O_TRUNC, os.O_TRUNC | os.O_ACCMODE)])
        yield Rule("openat", denied, [ArgumentBits(2, os.O_TRUNC, os.O_TRUNC | os.O_ACCMODE)])
        yield Rule("openat2", FAIL | errno.ENOSYS)
    if not means.namespaces:  # Other processes can be named.
        yield Rule("prlimit64", ALLOW, [ArgumentBits(0, 0)])
        yield Rule("prlimit64", PASS_ON)
    if not means.namespaces and means.landlock < 6:  # Nothing else guards against signals.
        yield Rule("kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo", PASS_ON)
        yield Rule("pidfd_send_signal", FAIL | errno.ENOSYS)
        for name, set_owner in (("fcntl", 8), ("fcntl", 15), ("ioctl", 0x8901), ("ioctl", 0x8902)):
            yield Rule(name, denied, [ArgumentBits(1, set_owner)])


def install(means: Means) -> int:
    """Returns the descriptor on which calls are passed on."""
    if not _ARCHITECTURE:
        raise OSError(errno.ENOSYS, "the numbers of this machine's system calls are not known")
    return load(program(means), _WITH_LISTENER | _UNINTERRUPTED)


@cache
def program(means: Means) -> bytes:
    unknown = _instruction(_RETURN, FAIL | errno.ENOSYS)
    code = [
        *(_instruction(_LOAD, 4), _instruction(_IF_EQUAL, _ARCHITECTURE, if_true=1), unknown),
        *(_instruction(_LOAD, 0), _instruction(_IF_AT_LEAST, _FIRST_UNKNOWN, if_false=1), unknown),
    ]
    for rule in _rules(means):
        for number in (NUMBERS[name] for name in rule.calls.split() if name in NUMBERS):
            code += compiled(number, rule)
    return b"".join([*code, _instruction(_RETURN, ALLOW)])


def compiled(number: int, rule: Rule) -> list[bytes]:
    """It is written from its end, so that each test knows how far to jump if it fails."""
    code = [_instruction(_RETURN, rule.action)]
    tests = [(16 + 8 * each.argument, each.value, each.bits) for each in rule.conditions]
    for offset, value, bits in [*tests, (0, number, _ALL_BITS)]:
        test = _instruction(_IF_EQUAL, value, if_false=len(code))
        code = [_instruction(_LOAD, offset), _instruction(_AND, bits), test, *code]
    return code


def load(code: bytes, flags: int) -> int:
    buffer = ctypes.create_string_buffer(code)
    described = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    return syscall(NUMBERS["seccomp"], 1, flags, described)


def _instruction(operation: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, if_true, if_false, value)
