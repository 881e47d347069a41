"""Toolchain files of 0.1 to 0.3 name their emulator as `torchweld.build.cmake.emulator`."""

from torchweld.frontends import __path__ as __path__
