"""The distribution's kernel and modules, which `scripts/setup.sh lab` has unpacked."""

import lzma
import struct
from pathlib import Path

from fakegpu.paths import TOOLS

IMAGE = TOOLS / "guest/vmlinuz"
MODULES = TOOLS / "guest/modules"

# From the x86 boot protocol, Documentation/arch/x86/boot.rst.
_SETUP_SECTORS_AT = 0x1F1
_PAYLOAD_AT = 0x248
_SECTOR_SIZE = 512

_XZ_MAGIC = b"\xfd7zXZ\0"


def fastest_to_boot(scratch: Path) -> Path:
    """An emulated processor needs seconds to undo xz, so that is done here. QEMU boots the bare ELF too."""
    image = IMAGE.read_bytes()
    offset, length = struct.unpack_from("<II", image, _PAYLOAD_AT)
    start = (image[_SETUP_SECTORS_AT] + 1) * _SECTOR_SIZE + offset
    if not image.startswith(_XZ_MAGIC, start):
        return IMAGE
    elf = scratch / "vmlinux"
    elf.write_bytes(lzma.LZMADecompressor().decompress(image[start : start + length]))
    return elf
