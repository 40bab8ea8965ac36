"""python -m benchmarks.gpu_audit [WORDS]: the registers and local memory of each GPU kernel.

The figures are those of the binary that an H100 would load, and need a CUDA extra but no GPU. It
takes the kernel cases whose names hold all the words. Nothing here is a timing.
"""

import argparse

from gpuomics.diagnostics.kernel_cases import all_cases
from tests.support import assembly

H100 = (9, 0)
REGISTERS, WARPS = 65_536, 64
"""Of one multiprocessor. A warp's registers are allotted in steps of 256, and warps in fours."""


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_audit", description=__doc__)
    parser.add_argument("words", nargs="*")
    words = parser.parse_args().words
    cases = [case for name, case in all_cases().items() if all(word in name for word in words)]
    if not cases:
        parser.error("no case has those words in its name")
    print("| Kernel | Registers | Local bytes | Spilled bytes | Warps that registers allow |")
    print("|---|---|---|---|---|")
    for item, arguments in assembly.launches_of(cases):
        (binary,) = assembly.compile_for(item, assembly.types_of(arguments), [H100])
        warps = min(WARPS, REGISTERS // (-(-32 * binary.registers // 256) * 256) // 4 * 4)
        figures = binary.registers, binary.local_bytes, binary.spilled_bytes, f"{warps} of {WARPS}"
        print(f"| `{item.__name__}` |", " | ".join(map(str, figures)), "|", flush=True)


if __name__ == "__main__":
    main()
