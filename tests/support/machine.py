"""Runs diffcut as another kind of machine would: `python machine.py TRAITS ARGUMENTS…`.

TRAITS has commas between `root`, `user`, `no-namespaces`, `no-landlock`, `landlock-N` and
`no-pidfd_getfd`.
"""

import errno
import os
import runpy
import sys
from pathlib import Path

from diffcut._sandbox.supervisor import libc, seccomp

_UNSHARE = {"x86_64": 272, "aarch64": 97}
_CREATE_RULESET, _PIDFD_GETFD, _NEW_USERS, _NO_NEW_PRIVILEGES = 444, 438, 0x10000000, 38
CANNOT = 99
"""The exit code if this machine cannot play that one."""


def become(user):
    """In a user namespace, where that user owns our files. The next program has its powers."""
    if bool(os.geteuid()) == bool(user):
        return
    maps = {
        "setgroups": "deny",
        "uid_map": f"{user} {os.geteuid()} 1",
        "gid_map": f"{user} {os.getegid()} 1",
    }
    try:
        libc.call("unshare", _NEW_USERS)
        for name, text in maps.items():
            Path("/proc/self", name).write_text(text)
    except OSError:
        sys.exit(CANNOT)
    os.execv(sys.executable, sys.orig_argv)


def forbid(number, error):
    """As a container's filter does."""
    libc.call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    refuse = seccomp.compiled(number, seccomp.Rule("", seccomp.FAIL | error))
    seccomp.load(b"".join([*refuse, seccomp.compiled(0, seccomp.Rule("", seccomp.ALLOW))[-1]]), 0)


def use_landlock(version):
    from diffcut._sandbox.sandbox import Sandbox

    found = Sandbox.means.fget
    Sandbox.means = property(
        lambda self: found(self)._replace(landlock=min(version, found(self).landlock))
    )


if __name__ == "__main__":
    for trait in sys.argv.pop(1).split(","):
        if trait in ("root", "user"):
            become(0 if trait == "root" else 1000)
        elif trait == "no-namespaces":
            forbid(_UNSHARE[os.uname().machine], errno.EPERM)
        elif trait == "no-pidfd_getfd":
            forbid(_PIDFD_GETFD, errno.EPERM)
        elif trait == "no-landlock":
            forbid(_CREATE_RULESET, errno.ENOSYS)
        elif trait:
            use_landlock(int(trait.removeprefix("landlock-")))
    runpy.run_module("diffcut", run_name="__main__")
