"""Builds the ROS interface packages that have no wheel, with the wheels' own generators and the system's compiler.

A package's `.msg`, `.srv` and `.action` files lie in a folder of its name under `definitions`. It may use the types of
installed packages. What is built works under Fast DDS, and is kept until its definitions or the wheels change.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib import metadata
from pathlib import Path

import numpy as np
from filelock import FileLock

DEFINITIONS = Path(__file__).parent / "definitions"
CACHE = Path(__file__).parents[2] / ".interfaces_cache"
_PREFIX = Path(sys.prefix)
_FAST_DDS = "rosidl_typesupport_fastrtps_c"
_INTROSPECTION = "rosidl_typesupport_introspection_c"
_ALWAYS_USED = "builtin_interfaces", "service_msgs", "action_msgs", "unique_identifier_msgs"


def install(monkeypatch, *packages):
    """Lets this process, and those that the test starts, import packages such as "jazzy/control_msgs"."""
    for package in packages:
        folder = built(package)
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


def built(package):
    """The folder from which the package is imported."""
    import pytest

    if not (_PREFIX / "share" / _FAST_DDS).is_dir() or not shutil.which("c++"):
        pytest.skip("building messages needs the ROS wheels and a C++ compiler")
    source = DEFINITIONS / package
    texts = [
        Path(__file__).read_text(),
        sys.version,
        sys.prefix,
        np.__version__,
        metadata.version("ros-rclpy"),
    ]
    texts += [f"{path.relative_to(source)}\n{path.read_text()}" for path in sorted(source.glob("*/*"))]
    folder = CACHE / f"{source.name}-{hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:12]}"
    CACHE.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            # In a process of its own, since the generators' template engine takes over sys.stdout.
            subprocess.run([sys.executable, __file__, source, folder], check=True)
    return folder


def _generate(source, work):
    """Writes the C, C++ and Python sources into `work`, under the package's name."""
    import rosidl_generator_c
    import rosidl_generator_py
    import rosidl_typesupport_c
    import rosidl_typesupport_fastrtps_c
    import rosidl_typesupport_introspection_c
    from rosidl_adapter import convert_to_idl
    from rosidl_generator_type_description import generate_type_hash

    name = source.name
    output = work / name
    idl_files = [
        convert_to_idl(source, name, path.relative_to(source), output).relative_to(output)
        for path in sorted(source.glob("*/*"))
    ]

    def arguments(generator, **more):
        templates = _PREFIX / "share" / generator / "resource"
        for template in templates.glob("*.h.in"):
            text = template.read_text().replace("@PROJECT_NAME@", name)
            (output / "msg").mkdir(exist_ok=True)
            (output / "msg" / template.stem).write_text(text.replace("@PROJECT_NAME_UPPER@", name.upper()))
        values = {
            "package_name": name,
            "output_dir": str(output),
            "template_dir": str(templates),
            "idl_tuples": [f"{output}:{path}" for path in idl_files],
            "target_dependencies": [],
        }
        path = work / f"{generator}.json"
        path.write_text(json.dumps(values | more))
        return str(path)

    installed = [f"{folder.name}:{folder}" for folder in (_PREFIX / "share").iterdir() if folder.name != name]
    generate_type_hash(arguments("rosidl_generator_type_description", include_paths=installed))
    hashes = [f"{path}:{output / path.with_suffix('.json')}" for path in idl_files]
    rosidl_generator_c.generate_c(arguments("rosidl_generator_c", type_description_tuples=hashes))
    rosidl_typesupport_fastrtps_c.generate_typesupport_fastrtps_c(arguments(_FAST_DDS))
    for path in list(output.glob("*/detail/*__type_support.c")):  # the next generator uses the same names
        path.rename(path.with_suffix(".plain.c"))
    rosidl_typesupport_introspection_c.generate_c(arguments(_INTROSPECTION))
    rosidl_typesupport_c.generate_c(arguments("rosidl_typesupport_c"), [_FAST_DDS, _INTROSPECTION])
    rosidl_generator_py.generate_py(arguments("rosidl_generator_py"), ["rosidl_typesupport_c"])
    (output / "__init__.py").touch()


def _compile(source, work):
    """Into one library, which the extension module that rclpy looks for loads."""
    name = source.name
    output = work / name
    definitions = "".join(path.read_text() for path in source.glob("*/*"))
    used = [
        folder.name
        for folder in (_PREFIX / "include").iterdir()
        if folder.name in _ALWAYS_USED or (f"{folder.name}/" in definitions and folder.name != name)
    ]
    # As in a build by colcon, the code for other packages' messages comes from their own libraries.
    parts = "rosidl_generator_c", "rosidl_generator_py", "rosidl_typesupport_c", _FAST_DDS, _INTROSPECTION
    libraries = [f"{package}__{part}" for package in used for part in parts]
    libraries += [_FAST_DDS, _INTROSPECTION, "rosidl_typesupport_c", "rosidl_typesupport_fastrtps_cpp"]
    libraries += ["rosidl_runtime_c", "rcutils", "rmw", "fastcdr"]
    headers = [work, sysconfig.get_path("include"), np.get_include(), _PREFIX / "include"]
    headers += (_PREFIX / "include").iterdir()

    # Most of the time goes into the headers of Fast CDR and Python, so the files that need those are joined.
    for joined, pattern in ("type_support.cpp", "**/*.cpp"), ("python.c", "*/*_s.c"):
        (work / joined).write_text("".join(f'#include "{path}"\n' for path in sorted(output.glob(pattern))))
    files = [work / "type_support.cpp", work / "python.c", *output.glob("*.c"), *output.glob("*/detail/*.c")]
    flags = [*(f"-I{folder}" for folder in headers), f"-L{_PREFIX / 'lib'}", f"-Wl,-rpath,{_PREFIX / 'lib'}"]
    flags += ["-lstdc++", *(f"-l{library}" for library in libraries)]
    whole = _link(output / f"lib{name}__{_FAST_DDS}.so", *files, *flags)
    # ROS opens each type support by its name. These two are empty, and have it loaded already, with no search path.
    alias = _link(output / f"lib{name}__{_INTROSPECTION}.so", whole)
    _link(output / f"{name}_s__rosidl_typesupport_c.so", whole, alias)


def _link(library, *words):
    flags = f"-Wl,--no-as-needed,-soname,{library.name},-rpath,$ORIGIN"
    subprocess.run(["cc", "-shared", "-fPIC", "-w", flags, "-o", library, *words], check=True)
    return library


def _build(source, folder):
    with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
        work = Path(temporary) / "work"
        _generate(source, work)
        _compile(source, work)
        work.rename(folder)


if __name__ == "__main__":
    _build(Path(sys.argv[1]), Path(sys.argv[2]))
