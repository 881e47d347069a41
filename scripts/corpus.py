"""Build real projects, unmodified from PyPI, and compare their ops with plain torch.

python scripts/corpus.py [--platform linux|windows]... [NAME]...
python scripts/corpus.py --kernels --torch TORCH [--platform linux|windows] [NAME]...
python scripts/corpus.py --on-gpu
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
import zipfile
from html.parser import HTMLParser
from io import BytesIO
from pathlib import Path
from urllib.parse import urljoin

from torchweld.base import cache

PROJECTS = {"torch-scatter": "2.1.2", "torch-cluster": "1.6.3", "torchlpc": "0.7.2"}
WITH_KERNELS = {
    "torch-scatter": "2.1.2",
    "torch-sparse": "0.6.18",
    "torch-cluster": "1.6.3",
    "mmcv": "2.2.0",
    "gsplat": "1.5.3",
    "nerfacc": "0.5.3",
    "sam2": "1.1.0",
    "causal-conv1d": "1.5.2",
    "mamba-ssm": "2.2.5",
    "flash-attn": "2.8.3",
}
ON_GPU = ("torch-scatter", "torch-cluster")
# It imports this without declaring it.
NEEDS = {"torch-sparse": ["torch-scatter"]}
# Without these, setup.py would look for a finished wheel.
FORCE_BUILD = {
    f"{name}_FORCE_BUILD": "TRUE" for name in ("MAMBA", "CAUSAL_CONV1D", "FLASH_ATTENTION")
}
TORCHWELD = [sys.executable, "-m", "torchweld"]
CHECKS = Path(__file__).with_name("corpus_checks")


def source_of(name, version):
    """The unpacked sdist, downloaded on first use."""
    page = f"https://pypi.org/simple/{name}/"

    def fill(folder):
        links = []
        parser = HTMLParser()
        parser.handle_starttag = lambda tag, attributes: links.append(dict(attributes).get("href"))
        parser.feed(urllib.request.urlopen(page, timeout=180).read().decode())
        link = next(each for each in links if each and f"-{version}.tar.gz" in each)
        content = urllib.request.urlopen(urljoin(page, link), timeout=180).read()
        with tarfile.open(fileobj=BytesIO(content)) as archive:
            archive.extractall(folder, filter="data")

    return next(cache.fetched(cache.downloads_dir("corpus", f"{name}-{version}"), fill).iterdir())


def run_build(source, options, output):
    command = [*TORCHWELD, "build", source, *options, "-o", output, "--json"]
    return subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | FORCE_BUILD)


def build(source, options, output):
    """The wheel, or None."""
    done = run_build(source, options, output)
    if done.returncode:
        print(done.stdout.decode())
        return None
    return json.loads(done.stdout)["artifacts"][0]["path"]


def runs(packages, options, *arguments):
    packages = (word for each in packages for word in ("--with", each))
    command = ["run", "--timeout", "900", *options, *packages, "--", "python", *arguments]
    return subprocess.run([*TORCHWELD, *command]).returncode == 0


def first_kernels_compile(source, options):
    """All of flash-attn takes hours, so a copy keeps two kernel files and must reach the link."""
    others = r'"csrc/flash_attn/src/(?!flash_fwd_hdim(32|64)_fp16_causal_)\w+\.cu",'
    with tempfile.TemporaryDirectory() as folder:
        script = Path(shutil.copytree(source, f"{folder}/copy"), "setup.py")
        script.write_text(re.sub(others, "", script.read_text()))
        done = run_build(script, options, folder)
    errors = [each for each in json.loads(done.stdout)["findings"] if each["severity"] == "error"]
    print(*(f"{each['id']}: {each['message']}" for each in errors), sep="\n")
    return all("run_mha_" in json.dumps(each) and "symbol" in each["id"] for each in errors)


def passes(name, platform, arguments, output):
    has_kernels = arguments.kernels or arguments.on_gpu
    versions = WITH_KERNELS if has_kernels else PROJECTS
    kit = ["--platform", platform, *arguments.kit]
    options = [*kit, *arguments.architectures]

    sources = [source_of(each, versions[each]) for each in (name, *NEEDS.get(name, []))]
    if name == "flash-attn":
        return first_kernels_compile(sources[0], options)
    packages = [build(source, options, output) for source in sources]
    if None in packages:
        return False
    with zipfile.ZipFile(packages[0]) as wheel:
        binaries = [each for each in wheel.namelist() if each.endswith((".so", ".pyd"))]
        # The section that holds device code, whose name PE cuts to eight letters.
        if has_kernels and not any(b".nv_fatb" in wheel.read(each) for each in binaries):
            print(f"{name} has no kernels")
            return False
    check = CHECKS / f"check_{name.replace('-', '_')}.py"
    return runs(packages, kit, CHECKS / "run.py", check, "cuda" if arguments.on_gpu else "cpu")


def example_passes(arguments, output):
    with tempfile.TemporaryDirectory() as folder:
        project = shutil.copytree(Path(__file__).parents[1] / "examples/cuda", f"{folder}/cuda")
        wheel = build(project, [*arguments.kit, *arguments.architectures], output)
        tests = ("-m", "pytest", f"{project}/tests")
        return bool(wheel) and runs([wheel, "pytest"], arguments.kit, *tests)


def own_gpus():
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    if not shutil.which(query[0]):
        sys.exit("--on-gpu needs an NVIDIA GPU and its driver.")
    return ";".join(subprocess.check_output(query, text=True).split())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PROJECTS | WITH_KERNELS))
    parser.add_argument("--platform", action="append", choices=["linux", "windows"])
    parser.add_argument("--kernels", action="store_true", help="the CUDA packages, for sm_86")
    parser.add_argument("--on-gpu", action="store_true", help="run kernels on this machine's GPU")
    parser.add_argument("--torch", help="as for `torchweld build`")
    parser.add_argument("--cuda", help="as for `torchweld build`")
    parser.add_argument("-o", "--output", help="keep the wheels in this folder")
    arguments = parser.parse_args()
    named = {"--torch": arguments.torch, "--cuda": arguments.cuda}
    arguments.kit = [word for pair in named.items() if pair[1] for word in pair]
    arguments.architectures, names, platforms = [], PROJECTS, ["linux", "windows"]
    if arguments.kernels or arguments.on_gpu:
        gpus = own_gpus() if arguments.on_gpu else "8.6"
        arguments.architectures = ["--cuda-architectures", gpus]
        names = ON_GPU if arguments.on_gpu else WITH_KERNELS
        platforms = ["windows" if os.name == "nt" else "linux"]
    with tempfile.TemporaryDirectory() as temporary:
        output = arguments.output or temporary
        results = {
            (name, platform): passes(name, platform, arguments, output)
            for platform in arguments.platform or platforms
            for name in arguments.names or names
        }
        if arguments.on_gpu:
            results["examples/cuda", platforms[0]] = example_passes(arguments, output)
    for (name, platform), passed in results.items():
        print(f"{name:16}{platform:10}{'passed' if passed else 'FAILED'}")
    sys.exit(not all(results.values()))


if __name__ == "__main__":
    main()
