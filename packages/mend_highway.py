"""Frees conda-forge's Highway from its need for GCC 12's libgcc: mend_highway.py LIBRARY

It imports one conversion of half precision from there, for its printer of vectors, which framepipe never calls.
Systems with glibc 2.28 lack that function and would refuse the whole library, so it gets an old one in its place.
"""

import sys
from pathlib import Path


def elf_hash(name: bytes) -> bytes:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ ((value & 0xF0000000) >> 24)) & 0x0FFFFFFF
    return value.to_bytes(4, "little")


def main(library: Path) -> None:
    data = library.read_bytes()
    for new, old in [
        (b"GCC_12.0.0", b"GCC_3.0"),
        (elf_hash(b"GCC_12.0.0"), elf_hash(b"GCC_3.0")),
        (b"__extendhfdf2", b"__negti2"),
    ]:
        if new not in data:
            sys.exit(f"{library} does not hold {new!r}. If Highway was updated, this step needs an update too.")
        data = data.replace(new, old.ljust(len(new), b"\0"), 1)
    library.unlink()  # It is a hard link into the package cache.
    library.write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
