"""Confining a process on macOS, with Seatbelt. This has never been run on a Mac."""

import json
import os
from collections.abc import Sequence

from .policy import Means, Policy

_PROGRAM = "/usr/bin/sandbox-exec"
_ALWAYS = """\
(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
; Not kern.procargs2, which gives another process's variables.
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.") (sysctl-name-prefix "vm.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "net.")
  (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.ngroups" "kern.secure_kernel"
    "kern.usrstack64" "kern.version" "sysctl.proc_translated"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/zero") (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
"""


def find_means() -> Means:
    argv = confined(["/usr/bin/true"], Policy(["/usr", "/System", "/private/var/db"], (), {}))
    if os.access(_PROGRAM, os.X_OK) and os.spawnv(os.P_WAIT, _PROGRAM, argv) == 0:
        return Means(seatbelt=True)
    return Means(why_not=f"{_PROGRAM} does not work")


def confined(argv: Sequence[str], policy: Policy) -> list[str]:
    return [_PROGRAM, "-p", profile(policy), *argv]


def profile(policy: Policy) -> str:
    # A profile is fixed from the start, so it cannot follow the ports of the cuts.
    lines = [f'(allow network-outbound (remote ip "localhost:{policy.only_port or "*"}"))']
    for paths, rule in (
        ([*policy.read, *policy.append, *policy.write], "file-read* file-map-executable {}"),
        (policy.append, "file-write-data {}"),
        (policy.append, "file-write-create (require-all {} (vnode-type REGULAR-FILE))"),
        (policy.write, "file-write* {}"),
        (policy.write, "network-bind network-inbound (local unix-socket {})"),
        (policy.write, "network-outbound (remote unix-socket {})"),
    ):
        # Seatbelt sees paths with their links resolved.
        names = (json.dumps(os.path.realpath(path), ensure_ascii=False) for path in paths)
        lines += [f"(allow {rule.format(f'(subpath {name})')})" for name in names]
    return _ALWAYS + "\n".join(lines)
