"""TensorFlow Lite, compiled from TensorFlow's own source for two groups. Slow."""

import json

from helpers import fetched
from sites import Site

RUN = "from tflite_runtime import interpreter; import runpy, sys; runpy.run_path(sys.argv[1])"


def test_each_group_runs_a_model_on_its_own_wheel_and_the_nehalem_refuses_avx2(tmp_path):
    source = fetched("tensorflow-source")
    site = Site(tmp_path).share_downloads()
    site.write("site.toml", 'build = { nodes = "n4", cpus = 1, memory = "4G" }')
    flags = [
        "...",
        f"-DCMAKE_PREFIX_PATH={source}/usr;{source}/flatbuffers",
        "-DSYSTEM_FARMHASH=ON",
        "-DSYSTEM_PTHREADPOOL=ON",
        "-DGEMMLOWP_SOURCE_DIR=/usr/include/gemmlowp",
        "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -DNDEBUG",  # half the time of -O3
    ]
    site.write(
        "recipes/tflite-2.14.toml",
        f"""extends = "tflite-2.14"
        build.flags = {json.dumps(flags)}
        source.path = "{source}/tensorflow.tar"
        source.patches = ["{source}/tree/debian/patches/disable-ml_dtypes.patch"]""",
    )
    site.tfhpc("survey", "--cluster")
    site.tfhpc("build", "tflite-2.14", "--group", "sse4", "--group", "avx2", timeout=7000)
    builds = site.json("status")["builds"][::-1]
    assert site.published() == ["tflite-runtime/2.14.1-avx2", "tflite-runtime/2.14.1-sse4"]
    assert builds[0]["proofs"][0]["node"] == "n1"

    job = f"python -c '{RUN}' {builds[0]['directory']}/proof.py"
    outputs = [
        site.shell(
            f"module load tflite-runtime/2.14.1-{level}; srun --nodelist={node} {job}"
        ).stdout
        for level, node in (("sse4", "n1"), ("avx2", "n3"))
    ]
    assert "agree" in outputs[0] and outputs[0] == outputs[1]
    refused = site.shell(
        f"module load tflite-runtime/2.14.1-avx2; srun --nodelist=n1 {job}", status=1
    )
    assert "cannot run on n1: it lacks AVX" in refused.stderr
