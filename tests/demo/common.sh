# shellcheck shell=bash disable=SC2034
# What the demo's scripts share. They set $here first.

# shellcheck source=tests/testbed/common.sh
source "${here:?}/../testbed/common.sh"

binaries=${TFHPC_BUILD_DIR:-${here%/tests/demo}/build}
demo=${TFHPC_DEMO_DIR:-$binaries/demo}
export TFHPC_SITE=$demo/site
export PATH=$binaries/bin:$PATH
export TF_CPP_MIN_LOG_LEVEL=2 PYTHONWARNINGS=ignore
unset PYTHONPATH PYTHONHOME OMP_NUM_THREADS TFHPC_MODULES LOADEDMODULES _LMFILES_ MODULEPATH
unset "${!_ModuleTable@}" "${!SLURM_JOB@}" "${!SLURM_CPUS@}" "${!SBATCH_@}"

# Fewer than the machine has, so that the limit shows.
job_cpus=$(($(nproc) > 2 ? 2 : 1))

say() {
    printf '\n== %s\n' "$*"
}

show() {
    printf '\n$ %s\n' "$*"
    "$@" 2>&1
}

start_lmod() {
    set +u # Lmod's shell code reads variables that are not set
    # shellcheck source=/dev/null
    source /usr/share/lmod/lmod/init/bash
    export LMOD_PAGER=none
    show module use "$TFHPC_SITE/modulefiles"
}
