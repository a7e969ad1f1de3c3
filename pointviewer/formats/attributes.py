"""Giving a new file the owner, permissions, access lists and extended attributes of the one it replaces."""

import ctypes
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

_COPYFILE_ACL, _COPYFILE_XATTR = 1, 4
_DACL_SECURITY_INFORMATION = 4


def copy_attributes(model: Path, draft: Path) -> None:
    """As far as the user and the file system allow: memory sticks and network shares often do not."""
    if not model.exists():
        return
    if sys.platform == "win32":
        security, size = ctypes.create_string_buffer(1 << 16), ctypes.c_ulong()
        system, kind = ctypes.windll.advapi32, _DACL_SECURITY_INFORMATION
        if system.GetFileSecurityW(str(model), kind, security, len(security), ctypes.byref(size)):
            system.SetFileSecurityW(str(draft), kind, security)
        return
    with suppress(OSError):
        status = model.stat()
        os.chown(draft, -1, status.st_gid)
        os.chown(draft, status.st_uid, -1)
    if sys.platform == "darwin":
        ctypes.CDLL(None).copyfile(bytes(model), bytes(draft), None, _COPYFILE_ACL | _COPYFILE_XATTR)
    else:
        with suppress(OSError):  # the list that the draft inherited from its folder
            os.removexattr(draft, "system.posix_acl_access")
    # On Linux this takes the extended attributes along, access lists among them. Writing renews the time.
    with suppress(OSError):
        shutil.copystat(model, draft)
