"""Small libraries and wheels with real machine code."""

import zipfile

from helpers import run

KERNEL = "float multiply_add(float a, float b, float c) { return a * b + c; }"


def compile_library(path, source=KERNEL, *flags, compiler="cc"):
    run(
        compiler,
        "-O2",
        "-shared",
        "-fPIC",
        "-s",
        "-x",
        "c",
        "-",
        "-x",
        "none",
        "-o",
        path,
        *flags,
        stdin=source,
    )
    return path


def make_wheel(path, files, name="thing", version="1.0", tag="py2.py3-none-any", requires=()):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(
            f"{info}/METADATA",
            f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            + "".join(f"Requires-Dist: {x}\n" for x in requires),
        )
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
        wheel.writestr(f"{info}/RECORD", "")
        for member, content in files.items():
            wheel.writestr(member, content)
    return path


def kernel_wheel(directory, march, name="thing", version="1.0", edition=0):
    """A wheel with real machine code for a CPU, which tells what it was compiled for."""
    library = compile_library(directory / f"{march}.so", KERNEL, f"-march={march}")
    files = {
        f"{name}/__init__.py": f"MARCH = '{march}'\nEDITION = {edition}\n",
        f"{name}/kernel.so": library.read_bytes(),
    }
    return make_wheel(directory / f"{name}-{version}-{march}.whl", files, name, version)
