"""Check clang's half of a .cu file against NVIDIA's, and join the two. clang's is LLVM's text."""

import re
from collections.abc import Iterable, Sequence

from torchweld.binary import names
from torchweld.compile.cuda.device_code import DeviceCode, Layout

_GLOBAL = r'@(?:"[^"]*"|[\w.$]+)'
_KERNEL = re.compile(rf"call .*@__cudaRegisterFunction\([^@\n]*({_GLOBAL}),[^@\n]*({_GLOBAL}),")
_VARIABLE = re.compile(
    rf"call .*@__cudaRegisterVar\([^@\n]*{_GLOBAL},[^@\n]*({_GLOBAL}),"
    r".*i32 \d+, i\d+ (\d+), i32 \d, i32 0\)"
)
_STRING = re.compile(
    rf'(?m)^({_GLOBAL}) = private unnamed_addr constant \[\d+ x i8\] c"([\w$]+)\\00"'
)
_STUB = re.compile(rf"(?m)^define [^@\n]*(?=@[^(\n]*__device_stub__)({_GLOBAL}).*\n(?:(?!}}).*\n)*")
_ARGUMENT = re.compile(r"@cudaSetupArgument\(.*, i64 (\d+), i64 (\d+)\)")
_FATBIN = re.compile(r'\[\d+ x i8\] (?:c"[^"]*"|zeroinitializer)(?=, section "\.nv_fatbin")')
_AT_EXIT = re.compile(r"(?m)^(?=.*call .*@atexit\(.*@__cuda_module_dtor\))")
# nvcc's host pass defines these itself: see the end of the toolkit's crt/math_functions.hpp.
_NVCCS_MATH = "rsqrt|rcbrt|sinpi|cospi|sincospi|erfc?inv|normcdf|normcdfinv|erfcx"
_NVCCS_MATH_ON_WINDOWS = "exp10|sincos|[jy][01n](?=f)|__(?:isnan|isinf|finite|signbit)l?"
# As many as cuda_host.h has room for.
_MOST_ARGUMENTS = 256


class Mismatch(Exception):
    """The two halves do not describe the same kernels, or clang's cannot be used."""


class HostCode:
    def __init__(self, text: str) -> None:
        self._text = text
        strings = dict(_STRING.findall(text))
        layouts = {each[1]: _ARGUMENT.findall(each[0]) for each in _STUB.finditer(text)}
        try:
            self.kernels: dict[str, Layout] = {
                strings[name]: [(int(size), int(offset)) for size, offset in layouts[stub]]
                for stub, name in _KERNEL.findall(text)
            }
            self.variables = {strings[name]: int(size) for name, size in _VARIABLE.findall(text)}
        except KeyError as unknown:
            raise Mismatch(f"clang registers {unknown} in a way that is not known") from None
        calls = re.findall(r"call .*@__cudaRegister(?!FatBinary)", text)
        if len(calls) != len(self.kernels) + len(self.variables):
            raise Mismatch("it has something to register besides kernels and variables")
        is_for_windows = re.search(r'(?m)^target triple = ".*windows', text)
        math = f"{_NVCCS_MATH}|{_NVCCS_MATH_ON_WINDOWS}" if is_for_windows else _NVCCS_MATH
        if called := re.search(rf"(?m)^declare [^@\n]*@(?:llvm\.)?((?:{math})f?)[(.]", text):
            raise Mismatch(f"host code calls {called[1]}, of which nvcc has its own")
        if any("'lambda" in names.demangle(each) or "$_" in each for each in self.kernels):
            raise Mismatch(
                "a kernel's name holds a lambda, which each compiler names in its own way"
            )

    @property
    def launches_others_templates(self) -> bool:
        declared = re.findall(
            rf"(?m)^declare [^@\n]*(?=@[^(\n]*__device_stub__)({_GLOBAL})", self._text
        )
        return any("<" in names.demangle(each.strip('@"')).partition("(")[0] for each in declared)

    def matched(self, device: DeviceCode) -> dict[str, str]:
        """The device's name for each kernel and variable of the host's."""
        if device.has_others or (device.kernels and not _AT_EXIT.search(self._text)):
            raise Mismatch("the device code has something that the host would not register")
        found = _paired(self.kernels, device.kernels) | _paired(self.variables, device.variables)
        for name, layout in self.kernels.items():
            if layout != device.kernels[found[name]] or len(layout) > _MOST_ARGUMENTS:
                raise Mismatch(f"the parameters of {names.readable(name)} lie differently")
        for name, size in self.variables.items():
            if size != device.variables[found[name]].size:
                raise Mismatch(f"the size of {names.readable(name)} differs")
        return found

    def joined(self, devices: Sequence[DeviceCode], fatbin: bytes, *, hides_templates: bool) -> str:
        """The text of the whole file, which registers all that every one of `devices` has."""
        renamed, *others = map(self.matched, devices)
        if any(each != renamed for each in others):
            raise Mismatch("a kernel has different names for different GPUs")

        def rename(string: re.Match[str]) -> str:
            new = renamed.get(string[2], string[2])
            return f"{string[1]} = private unnamed_addr constant {_string(new)}"

        text = _STRING.sub(rename, self._text)
        if hides_templates:
            text = re.sub(r"(?m)^define (?:linkonce|weak)_odr .*__device_stub__.*", _internal, text)
        # As nvcc names them, so that a file of either compiler's can launch the other's kernels.
        text = re.sub(r"(\d*)__device_stub__", _without_prefix, text)
        text = re.sub(r"(?m)^declare .*@(cudaSetupArgument|cudaLaunch)\(.*", "", text)
        for old, new in (("cudaSetupArgument", "argument"), ("cudaLaunch", "launch")):
            own = re.search(rf'@(?:"\\01)?__torchweld_{new}"?', text)
            text = text.replace(f"@{old}(", f"{own[0]}(") if own else text
        text, count = _AT_EXIT.subn("  call void @__torchweld_register_rest()\n", text)
        if not count:
            return text
        content = f'[{len(fatbin)} x i8] c"\\' + fatbin.hex("\\") + '"'
        return _FATBIN.sub(lambda _: content, text) + _rest(devices, {*renamed.values()}, text)


def _paired(own: Iterable[str], others: Iterable[str]) -> dict[str, str]:
    """The two compilers spell the names of private things differently."""
    known = {*others}
    paired = {name: name for name in own if name in known}
    if strange := [name for name in own if name not in known]:
        by_meaning: dict[str, list[str]] = {}
        for name in known - paired.keys():
            by_meaning.setdefault(_meaning(name), []).append(name)
        for name in strange:
            if len(candidates := by_meaning.pop(_meaning(name), [])) != 1:
                raise Mismatch(f"the device code has no {names.readable(name)}")
            paired[name] = candidates[0]
    return paired


def _meaning(name: str) -> str:
    return re.sub(r"_INTERNAL\w+::", "", names.demangle(name))


def _internal(definition: re.Match[str]) -> str:
    line = re.sub(
        r"^define \w+ (?:(?:dso_local|hidden|dllexport) )*", "define internal ", definition[0]
    )
    return re.sub(r" comdat(\([^)]*\))?", "", line)


def _without_prefix(stub: re.Match[str]) -> str:
    """The digits may end the name before, so only the last that give this one's length change."""
    digits, prefix = stub[1], len("__device_stub__")
    rest = re.match(r"\w*", stub.string[stub.end() : stub.end() + 1024])
    fitting = (
        at
        for at in range(len(digits))
        if rest and prefix < int(digits[at:]) <= prefix + len(rest[0])
    )
    at = max((at for at in fitting if digits[at] != "0"), default=None)
    return digits if at is None else f"{digits[:at]}{int(digits[at:]) - prefix}"


def _string(name: str) -> str:
    return f'[{len(name) + 1} x i8] c"{name}\\00"'


def _rest(devices: Sequence[DeviceCode], registered: set[str], text: str) -> str:
    """A function that registers what host code never refers to, and ends the registration."""
    first, data, calls = devices[0], [], []
    for number, name in enumerate(
        e for e in (*first.kernels, *first.variables) if e not in registered
    ):
        if all(name in each.kernels or name in each.variables for each in devices):
            key, string = f"@__torchweld_key{number}", f"@__torchweld_name{number}"
            size, is_constant = first.variables.get(name, (1, False))
            data += [f"{key} = internal global [{size} x i8] zeroinitializer"]
            data += [f"{string} = private constant {_string(name)}"]
            start = f"ptr %module, ptr {key}, ptr {string}, ptr {string}"
            facts = f"i32 0, i64 {size}, i32 {is_constant:d}, i32 0"
            calls.append(
                f"call i32 @__cudaRegisterFunction({start}, i32 -1{', ptr null' * 5})"
                if name in first.kernels
                else f"call void @__cudaRegisterVar({start}, {facts})"
            )
    functions = (f"__cudaRegister{each}" for each in ("Function", "Var", "FatBinaryEnd"))
    return "\n".join(
        [
            *data,
            *(f"declare void @{each}(ptr)" for each in functions if f"@{each}(" not in text),
            "define internal void @__torchweld_register_rest() {",
            "%module = load ptr, ptr @__cuda_gpubin_handle",
            *calls,
            "call void @__cudaRegisterFatBinaryEnd(ptr %module)",
            "ret void\n}\n",
        ]
    )
