"""Which instructions compiled code may use here."""

import ctypes
import functools
import sys

import numba
from llvmlite.binding import get_host_cpu_features

# Linux's arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA), by its numbers on x86-64.
_ASK_FOR_TILES = 158, 0x1023, 18


@functools.cache
def has_avx2() -> bool:
    """Does compiled code get 256-bit integer vectors?"""
    return numba.config.CPU_NAME != "generic" and bool(get_host_cpu_features().get("avx2"))


def compiles_for(feature: str) -> bool:
    """Numba follows the host, unless NUMBA_CPU_FEATURES lists features or AVX is switched off."""
    listed = numba.config.CPU_FEATURES
    allowed = numba.config.ENABLE_AVX if listed is None else f"+{feature}" in listed.split(",")
    return bool(allowed and get_host_cpu_features().get(feature))


@functools.cache
def has_vnni() -> bool:
    """Can compiled code multiply 64 pairs of bytes in one instruction?"""
    return compiles_for("avx512bw") and compiles_for("avx512vnni")


@functools.cache
def has_amx() -> bool:
    """Can it multiply whole tiles of bytes? Linux must first grant a process those registers."""
    if not (sys.platform == "linux" and has_vnni() and compiles_for("amx-int8")):
        return False
    return not ctypes.CDLL(None).syscall(*map(ctypes.c_long, _ASK_FOR_TILES))
