"""Libraries and symbols that are known by name, with no such machine to look at."""

import re

from torchweld.binary import names
from torchweld.target.platform import Platform

# In System32 of every 64-bit Windows 10 and 11.
_WINDOWS = frozenset(
    """
    activeds advapi32 advpack amsi apphelp atl authz avicap32 avifil32 avrt bcrypt bcryptprimitives
    bluetoothapis cabinet cfgmgr32 clfsw32 clusapi combase comctl32 comdlg32 coremessaging credui
    crypt32 cryptbase cryptnet cryptsp cryptui d2d1 d3d10 d3d10_1 d3d11 d3d12 d3d9 d3dcompiler_47
    dbgcore dbgeng dbghelp dcomp ddraw devobj dhcpcsvc dinput8 directml dnsapi dsound dsrole dwmapi
    dwrite dxcore dxgi dxva2 esent evr faultrep fltlib fwpuclnt gdi32 gdiplus glu32 hid httpapi icu
    icuin icuuc imagehlp imm32 iphlpapi kernel32 kernelbase ksuser ktmw32 logoncli magnification
    mapi32 mf mfcore mfplat mfplay mfreadwrite mfsensorgroup mmdevapi mpr msacm32 mscms mscoree
    msctf msdmo msi msimg32 msvcp_win msvcrt msvfw32 mswsock ncrypt netapi32 netutils newdev
    normaliz ntdll ntdsapi odbc32 odbccp32 ole32 oleacc oleaut32 oledlg opengl32 pdh powrprof
    propsys psapi quartz qwave rasapi32 rpcrt4 rstrtmgr samcli schannel sechost secur32 sensapi
    setupapi shcore shell32 shfolder shlwapi snmpapi srvcli sspicli tbs tdh ucrtbase
    uiautomationcore urlmon user32 userenv usp10 uxtheme version virtdisk webauthn websocket wer
    wevtapi windowscodecs winhttp wininet winmm winscard winspool wintrust winusb wlanapi wldap32
    ws2_32 wsock32 wtsapi32 xaudio2_8 xaudio2_9 xinput1_4 xinput9_1_0 xmllite
    """.split()  # noqa: SIM905
)
_LINUX = re.compile(
    r"lib(c|m|mvec|dl|rt|pthread|util|resolv|nsl|anl|gcc_s|stdc\+\+|atomic|z)\.so\.\d+|ld-linux.*"
)
_DRIVER = re.compile(
    r"(nvcuda|nvml|nvcuvid|nvapi64|nvencodeapi64|opencl|vulkan-1|ze_loader|amdhip64\w*)\.dll"
    r"|lib(cuda|nvcuvid|nvidia-[\w-]+|opencl|vulkan|ze_loader)\.so\.1",
    re.IGNORECASE,
)

VC_RUNTIME = re.compile(
    r"(vcruntime140(_1|_threads)?|msvcp140(_[12]|_atomic_wait|_codecvt_ids)?"
    r"|(concrt|vcomp|vcamp|vccorlib)140|mfc140u?)\.dll",
    re.IGNORECASE,
)
DEBUG_RUNTIME = re.compile(
    r"(ucrtbased|(vcruntime|msvc[pr]|concrt|vcomp)\d+(_\d|_threads)?d(_\w+)?|python3\d*t?_d)\.dll",
    re.IGNORECASE,
)
MINGW_RUNTIME = re.compile(r"lib(stdc\+\+-6|gcc_s_\w+-1|winpthread-1|c\+\+|unwind)\.dll", re.I)
PYTHON = re.compile(r"python3(\d*)(t?)\.dll|libpython3(?:\.(\d+)(t?))?\.so[.\d]*", re.IGNORECASE)
OPENMP = re.compile(r"(libgomp|libomp|libiomp5|vcomp)(md|\d+d?)?([-.].*)?\.(dll|so[.\d]*)", re.I)
TORCH = re.compile(
    r"(lib)?(c10(_cuda|_hip|_xpu)?|shm|caffe2_nvrtc"
    r"|torch(_cpu|_python|_cuda(_cu|_cpp|_linalg)?|_hip|_xpu|_nvshmem|_global_deps)?)\.(so|dll)",
    re.IGNORECASE,
)
TORCH_CUDA = re.compile(r"(lib)?(c10|torch)_cuda\w*\.(so|dll)", re.IGNORECASE)
CUDA_RUNTIME = re.compile(r"libcudart(?:-\w+)?\.so\.(\d\d).*|cudart64_(\d\d).*\.dll", re.IGNORECASE)
CUDA_TOOLKIT = re.compile(
    r"(lib)?(cudart|cublas|cudnn|cufft|curand|cusolver|cusparse|nvrtc|nvjitlink|nvjpeg|nccl|npp)",
    re.IGNORECASE,
)

# The C functions that torch keeps from one release to the next.
STABLE_SYMBOL = re.compile(r"(aoti_)?torch_")
_TORCH_SCOPE = re.compile(r"(at|c10|c10d|torch|caffe2)::|THP|(aoti_)?torch_")
_ITANIUM_TORCH_SCOPE = re.compile(r"_Z(?:T[VIS]|GV)?N[KRO]*(2at|3c10|4c10d|5torch|6caffe2)")


def is_system(name: str, platform: Platform) -> bool:
    if not platform.is_windows:
        return _LINUX.fullmatch(name) is not None
    name = name.lower()
    return name.startswith(("api-ms-", "ext-ms-")) or name.rpartition(".")[0] in _WINDOWS


def is_driver(name: str) -> bool:
    """It comes with a GPU's driver, so a machine that only builds need not have it."""
    return _DRIVER.fullmatch(name) is not None


def core_library(platform: Platform) -> str:
    return platform.shared_library("c10")


def is_torch_symbol(symbol: str) -> bool:
    """Whether it is in one of torch's namespaces."""
    if symbol.startswith("_Z"):
        casts_tensor = symbol.startswith("_ZN8pybind116detail11type_casterIN")
        return casts_tensor or bool(_ITANIUM_TORCH_SCOPE.match(symbol)) or "THP" in symbol[:8]
    if symbol.startswith("?") and not re.search(r"@(at|c10d?|torch|caffe2)@@|THP", symbol):
        return False
    return _TORCH_SCOPE.match(names.qualified_name(symbol)) is not None
